// The versions of the program and of the libraries that it finds at run time.
#pragma once

#include <string>
#include <vector>

namespace shardrun {

struct Version {
  std::string name;
  std::string number;  // empty if it is absent
};

// It starts neither MPI nor a GPU.
std::vector<Version> versions();

}  // namespace shardrun
