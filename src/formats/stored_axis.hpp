// What a file says of one axis of an array. A text is empty where the file gives none.
#pragma once

#include <string>

namespace shardrun {

struct StoredAxis {
  std::string name;        // of its dimension
  std::string coordinate;  // the path of its coordinate array, in the file that holds the array

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, coordinate);
  }
};

}  // namespace shardrun
