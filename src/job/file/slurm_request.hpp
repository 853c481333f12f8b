// What [slurm] asks for, with the defaults filled in.
#pragma once

#include "job/file/document.hpp"
#include "job/file/layout.hpp"

namespace shardrun::job {

enum class Launcher : std::uint8_t { srun, mpirun };

struct SlurmRequest {
  SbatchOptions options;
  Launcher launcher = Launcher::srun;
  std::string mpi = "pmix";  // for srun --mpi
  std::vector<std::string> modules;
  std::vector<std::string> setup;  // lines of shell
  Index max_requeues = 10;
  Layout layout;
  std::vector<Problem> problems;
};

SlurmRequest read_batch(const Table& slurm);

}  // namespace shardrun::job
