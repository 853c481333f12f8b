// Tells the titles, the header and the rows of a text file apart.
#pragma once

#include "import/dialect.hpp"
#include "import/sample.hpp"

namespace shardrun::importing {

Dialect read_headings(const Sample& sample, char delimiter, const std::string& file, const Request& request);

}  // namespace shardrun::importing
