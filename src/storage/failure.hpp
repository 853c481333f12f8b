// A fault that is found deep within a reader, where the name of the data set is not known.
#pragma once

#include "core/error.hpp"

namespace shardrun {

// Its text is the cause alone, such as "its checksum is wrong".
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Turns a Failure into an Error that names the data set.
template <class Action>
auto naming_failures(const std::string& name, Action action) {
  try {
    return action();
  } catch (const Failure& cause) {
    throw bad_input("cannot read {}: {}", name, cause.what());
  } catch (const std::bad_alloc&) {
    throw bad_input("cannot read {}: its chunks or elements are too large for the memory at hand", name);
  }
}

}  // namespace shardrun
