// A job is a list of steps, read from a job file and run in one launch.
#pragma once

#include "ops/common/step.hpp"

namespace shardrun {

struct JobStep {
  Step step;
  int line = 0;                      // of its [[step]]
  std::map<std::string, int> lines;  // of each key that it has, its own or from [defaults]
  bool is_sound = true;              // if not, only its output is known, and `problems` says why
};

struct Problem {
  int line = 0;  // zero for the file as a whole
  std::string message;
};

struct Job {
  std::string file;  // as it was typed; the steps' paths are relative to its folder
  std::vector<JobStep> steps;
  std::vector<Problem> problems;  // those found in reading the file
  bool json = false;
  double timeout = default_timeout;

  // What [slurm] asks for, if it says. A dry run plans with these.
  Index ranks = 0;
  Index memory = 0;  // a rank
};

// Each of these is a collective call that checks every step, and throws one error that lists all the problems. It
// returns the text for standard output. The working directory must be the job's folder.

using Print = std::function<void(const std::string&)>;

// Runs the steps that are not up to date. `began` is when the program started, by now(). `print` takes the
// summary of each step as it ends.
std::string run_job(const Job& job, World& world, double began, const Print& print);
// Describes what run_job() would do.
std::string dry_run_job(const Job& job, World& world);

}  // namespace shardrun
