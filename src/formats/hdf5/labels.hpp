// The names that writers give to the indices of an axis, such as the headings of columns.
#pragma once

#include "formats/hdf5/locate.hpp"

namespace shardrun::h5 {

// From `import`, pandas or AnnData. Empty if there are none.
std::vector<std::string> column_names_of(const Located& located);

// The texts in a data set, such as a coordinate of station names. `path` counts from the group that holds `beside`.
// Empty unless there is a list of texts there.
std::vector<std::string> texts_at(const Place& beside, const std::string& path);

}  // namespace shardrun::h5
