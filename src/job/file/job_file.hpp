// Reads a job file, and collects all that is wrong with it.
#pragma once

#include "job/file/slurm_request.hpp"
#include "ops/common/command.hpp"

namespace shardrun::job {

struct JobFile {
  Job job;
  SlurmRequest batch;
};

// `overrides` are running options from the command line, already checked.
JobFile read_job_file(const std::string& file, const Given& overrides);

}  // namespace shardrun::job
