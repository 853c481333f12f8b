// Callers of the library get every failure as an Error, and bad input as a BadInput.
#pragma once

#include "core/error.hpp"

namespace shardrun {

[[noreturn]] inline void throw_to_caller(const Error& error) {
  if (error.code() == Exit::bad_input) throw BadInput(error.what());
  throw error;
}

// For work that involves no other rank.
template <class Work>
auto as_callers_error(Work work) {
  try {
    return work();
  } catch (...) {
    throw_to_caller(current_error());
  }
}

}  // namespace shardrun
