// Which cores a rank of mpirun may use.
#pragma once

namespace shardrun {

// With one or two ranks, Open MPI pins each to one core unless told otherwise, which starves its threads. This gives
// such a rank the cores of its launcher. A binding that anyone asked for stays. Call it before any thread starts.
void undo_default_binding();

}  // namespace shardrun
