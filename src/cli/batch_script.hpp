// Fills in slurm/submit.sbatch.in.
#pragma once

#include <filesystem>

#include "job/file/slurm_request.hpp"

namespace shardrun::job {

// Both paths are absolute.
std::string batch_script(const SlurmRequest& batch, const std::filesystem::path& program,
                         const std::filesystem::path& job_file);

}  // namespace shardrun::job
