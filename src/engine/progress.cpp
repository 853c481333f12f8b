#include "engine/progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include "core/text.hpp"

namespace shardrun {
namespace {

constexpr double bar_interval = 0.25;
// In a log the interval doubles, so that a run of days stays readable.
constexpr double first_log_interval = 5;
constexpr double last_log_interval = 600;
constexpr int bar_width = 20;

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Stage::Stage(Progress& progress, std::string name, double total, double done, Unit unit)
    : progress_(progress), name_(std::move(name)), total_(total), done_before_(done), unit_(unit) {
  if (progress.stage_ == nullptr) progress.stage_ = this;
}

Progress::Stage::~Stage() {
  if (progress_.stage_ != this) return;
  progress_.stage_ = nullptr;
  if (progress_.has_bar_) std::fputs("\033[K", stderr);
  progress_.has_bar_ = false;
}

Progress::Progress(bool speaks)
    : speaks_(speaks),
      on_terminal_(isatty(STDERR_FILENO) == 1),
      interval_(on_terminal_ ? bar_interval : first_log_interval),
      next_(now() + interval_) {}

std::string Progress::describe(const Stage& stage) const {
  const double elapsed = now() - stage.began_;
  const double added = stage.added_;
  const std::string title = subject_ + (stage.name_.empty() ? "" : ", " + stage.name_);
  if (stage.total_ == 0 || added == 0) return fmt::format("{}: {} so far", title, duration_text(elapsed));

  const double done = std::min(stage.done_before_ + added, stage.total_);
  const double rate = added / elapsed;
  const std::string left = duration_text((stage.total_ - done) / rate);
  const std::string figures =
      stage.unit_ == Unit::bytes
          ? fmt::format("{:.0f}%, {}/s, {} left", std::floor(100 * done / stage.total_), size_text(rate), left)
          : fmt::format("iteration {:.0f}, {:.3g}/s, at most {} left", done, rate, left);
  if (!on_terminal_) return fmt::format("{}: {}", title, figures);
  const std::string filled(static_cast<std::size_t>(bar_width * done / stage.total_), '#');
  return fmt::format("[{:<{}}] {}  {}", filled, bar_width, figures, title);
}

void Progress::show() {
  if (!speaks_ || stage_ == nullptr || now() < next_) return;
  const std::string text = printable_line(describe(*stage_));
  // The cursor returns to the start, so that a message replaces the bar.
  const std::string line =
      on_terminal_ ? text.substr(0, terminal_width() - 1) + "\033[K\r" : "shardrun: " + text + "\n";
  std::fputs(line.c_str(), stderr);
  has_bar_ = on_terminal_;
  if (!on_terminal_) interval_ = std::min(2 * interval_, last_log_interval);
  next_ = now() + interval_;
}

}  // namespace shardrun
