// CSV, TSV and blank-separated text.
#pragma once

#include "formats/text/import.hpp"

namespace shardrun::importing {

void convert_text(Source& source, const Request& request, Sink& sink);

}  // namespace shardrun::importing
