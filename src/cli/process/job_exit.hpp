// Ends a job whose ranks cannot agree. Once one rank has exited, the launcher kills the rest, stopped ones too.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace shardrun {

// `ranks` come from rank_on_host().
std::string stopped_responding(const std::vector<std::string>& ranks, double timeout);

[[noreturn]] void exit_saying(const std::string& message, const std::vector<pid_t>& stopped_processes = {});
// The same through MPI, which makes srun return our exit code. It needs the turn in MPI.
[[noreturn]] void abort_saying(const std::string& message);
// Waits first, so that the launcher does not kill the rank that is about to speak.
[[noreturn]] void exit_in_silence();

// Never returns if another thread is in one of those.
void yield_to_job_exit();

}  // namespace shardrun
