#include "cli/process/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <utility>

#include "core/text.hpp"

namespace shardrun {
namespace {

constexpr double longest_log_interval = 600;
constexpr int bar_width = 20;

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string plain_text(const ProgressLine& line) { return fmt::format("{}: {}", line.title, line.figures); }

std::string bar_text(const ProgressLine& line) {
  if (!line.fraction) return plain_text(line);
  const std::string filled(static_cast<std::size_t>(bar_width * *line.fraction), '#');
  return fmt::format("[{:<{}}] {}  {}", filled, bar_width, line.figures, line.title);
}

}  // namespace

void print_out(const std::string& text) {
  if (std::fputs(printable(text).c_str(), stdout) < 0 || std::fflush(stdout) != 0)
    throw failure("cannot write to standard output: {}", system_reason());
}

void print_message(std::string_view message) {
  std::fputs(fmt::format("shardrun: {}\n", printable(message)).c_str(), stderr);
}

ProgressDisplay::ProgressDisplay() : on_terminal_(isatty(STDERR_FILENO) == 1) {}

void ProgressDisplay::show(const ProgressLine& line) {
  if (on_terminal_) {
    // The cursor returns to the start, so that a message replaces the bar.
    std::fputs((printable_line(bar_text(line)).substr(0, terminal_width() - 1) + "\033[K\r").c_str(), stderr);
    has_bar_ = true;
  } else if (now() >= next_log_line_) {
    print_message(printable_line(plain_text(line)));
    log_interval_ = std::min(2 * log_interval_, longest_log_interval);
    next_log_line_ = now() + log_interval_;
  }
}

void ProgressDisplay::clear() {
  if (std::exchange(has_bar_, false)) std::fputs("\033[K", stderr);
}

}  // namespace shardrun
