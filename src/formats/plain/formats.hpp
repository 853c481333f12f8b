// Tells the plain formats from each other and from HDF5.
#pragma once

#include "formats/plain/variable.hpp"

namespace shardrun::plain {

using HeaderReader = std::function<std::vector<Variable>(const File&)>;

// Empty if the file is in no plain format.
HeaderReader header_reader_for(const File& file);

}  // namespace shardrun::plain
