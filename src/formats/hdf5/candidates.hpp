// The data sets of a file that an INPUT could name.
#pragma once

#include <functional>

#include "formats/hdf5/data_object.hpp"
#include "formats/hdf5/element.hpp"

namespace shardrun::h5 {

// How deep groups may be nested in a file that is searched.
inline constexpr std::size_t most_nested_groups = 256;

// A link or data set that cannot be opened.
struct Unreadable {
  std::string path;
  std::string reason;
  bool is_broken_link = false;
};

// The path is as an INPUT spells it.
using CandidateVisitor = std::function<void(const std::string& path, const DataObject&, const Element&)>;

// Visits every numeric data set and compound member.
std::vector<Unreadable> for_each_candidate(const Place& root, const CandidateVisitor& visit);

}  // namespace shardrun::h5
