// A request to stop at a checkpoint. A signal to any rank sets it on all.
#pragma once

#include <atomic>

#include "core/error.hpp"

namespace shardrun {

inline std::atomic<bool> stop_requested = false;

inline Error stopped() { return {Exit::stopped, "stopped by a signal"}; }

inline void throw_if_stop_requested() {
  if (stop_requested) throw stopped();
}

}  // namespace shardrun
