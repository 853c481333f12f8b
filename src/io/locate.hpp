// Finds the data set that an INPUT names.
#pragma once

#include "io/element.hpp"

namespace shardrun::h5 {

struct Located {
  std::string file_name;
  std::string path;
  std::string member;
  Handle file;
  Element element;

  std::string name() const { return file_name + ":" + path + (member.empty() ? "" : "#" + member); }
};

// `text` is FILE, FILE:/path or FILE:/path#member. An error lists what could have been meant.
Located locate(const std::string& text);

}  // namespace shardrun::h5
