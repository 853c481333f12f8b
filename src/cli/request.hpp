// The commands `run` and `submit`.
#pragma once

#include "job/file/job_file.hpp"

namespace shardrun::job {

enum class Action : std::uint8_t { run, dry_run, submit, print_script };

struct Request {
  Action action = Action::run;
  JobFile file;
  bool json = false;  // for what submit prints, which the job file has no say in
};

// A collective call that returns the text for standard output. `began` is when the program started, by now().
std::string carry_out(const Request& request, World& world, double began);

}  // namespace shardrun::job
