// Once a host is out of reach, Open MPI's mpirun waits for ever for its daemon there, and the daemon for mpirun.
#pragma once

namespace shardrun {

// For a rank that is ending its job. Starts a process that outlives it, and that kills the mpirun or the daemon which
// started this rank if that is still there after some seconds.
void kill_launcher_if_it_lingers();

}  // namespace shardrun
