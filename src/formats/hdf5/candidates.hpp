// The data sets of a file that an INPUT could name.
#pragma once

#include <functional>

#include "formats/hdf5/data_object.hpp"

namespace shardrun::h5 {

// How deep groups may be nested in a file that is searched.
inline constexpr std::size_t most_nested_groups = 256;

// A link or data set that cannot be opened.
struct Unreadable {
  std::string path;
  std::string reason;
  bool is_broken_link = false;
};

// Calls visit(path as an INPUT spells it, data set) for every numeric data set and compound member.
std::vector<Unreadable> for_each_candidate(const Place& root,
                                           const std::function<void(const std::string&, const DataObject&)>& visit);

}  // namespace shardrun::h5
