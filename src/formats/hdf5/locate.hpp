// Finds the data set that an INPUT names.
#pragma once

#include "formats/hdf5/data_object.hpp"
#include "formats/hdf5/element.hpp"

namespace shardrun::h5 {

struct Located : DataObject {
  std::string file_name;
  std::string path;
  std::string member;
  Element element;

  std::string name() const { return file_name + ":" + path + (member.empty() ? "" : "#" + member); }
};

// `path` may be empty, or end in #member. Gives nothing if the file lacks the data set and that is allowed. Otherwise
// an error lists what could have been meant.
std::optional<Located> locate(const std::string& file_name, const std::string& path, bool may_be_absent);
// The same in a file that is open.
std::optional<Located> locate(const Place& root, const std::string& path, bool may_be_absent);

}  // namespace shardrun::h5
