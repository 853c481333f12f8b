// Standard output, and the messages and progress on standard error.
#pragma once

#include "comm/hooks.hpp"
#include "engine/stopwatch.hpp"

namespace shardrun {

void print_out(const std::string& text);
// Never throws, even if the log's disk is full.
void print_message(std::string_view message);

// A bar on a terminal, and an occasional plain line in a log.
class ProgressDisplay {
 public:
  ProgressDisplay();

  void show(const ProgressLine& line);
  void clear();

 private:
  bool on_terminal_;
  bool has_bar_ = false;
  double log_interval_ = 5;  // which doubles, so that the log of a run of days stays readable
  double next_log_line_ = now() + log_interval_;
};

}  // namespace shardrun
