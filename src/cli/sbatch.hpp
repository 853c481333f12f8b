// Hands a script to Slurm.
#pragma once

#include <string>

namespace shardrun::job {

struct Submission {
  std::string job_id;
  std::string remarks;  // what sbatch wrote to standard error
};

Submission call_sbatch(const std::string& script);

}  // namespace shardrun::job
