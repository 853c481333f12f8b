// Tells the titles, the header and the rows of a text file apart.
#pragma once

#include "formats/text/dialect.hpp"
#include "formats/text/sample.hpp"

namespace shardrun::importing {

Dialect read_headings(const Sample& sample, char delimiter, const std::string& file, const Request& request);

}  // namespace shardrun::importing
