// What this process may really use of its host.
#pragma once

#include "comm/world.hpp"

namespace shardrun {

// The least of free memory, the control group's limit and the address-space limit, for each of `ranks` ranks.
Index usable_memory(int ranks);

Index peak_resident_bytes();

// The cores that this rank may run on, shared fairly with other ranks that may run there. A collective call.
Index usable_cores(World& world);

}  // namespace shardrun
