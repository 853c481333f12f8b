#include "engine/progress.hpp"

#include "core/text.hpp"

namespace shardrun {

Progress::Stage::Stage(Progress& progress, std::string name, double total, double done, Unit unit)
    : progress_(progress), name_(std::move(name)), total_(total), done_before_(done), unit_(unit) {
  if (progress.stage_ == nullptr) progress.stage_ = this;
}

Progress::Stage::~Stage() {
  if (progress_.stage_ != this) return;
  progress_.stage_ = nullptr;
  if (progress_.hooks_ != nullptr) progress_.hooks_->end_progress();
}

ProgressLine Progress::describe(const Stage& stage) const {
  const double elapsed = now() - stage.began_;
  const double added = stage.added_;
  const std::string title = subject_ + (stage.name_.empty() ? "" : ", " + stage.name_);
  if (stage.total_ == 0 || added == 0) return {title, duration_text(elapsed) + " so far"};

  const double done = std::min(stage.done_before_ + added, stage.total_);
  const double rate = added / elapsed;
  const std::string left = duration_text((stage.total_ - done) / rate);
  const std::string figures =
      stage.unit_ == Unit::bytes
          ? fmt::format("{:.0f}%, {}/s, {} left", std::floor(100 * done / stage.total_), size_text(rate), left)
          : fmt::format("iteration {:.0f}, {:.3g}/s, at most {} left", done, rate, left);
  return {title, figures, done / stage.total_};
}

void Progress::show() {
  if (hooks_ == nullptr || !hooks_->show_progress || stage_ == nullptr || now() < next_) return;
  hooks_->show_progress(describe(*stage_));
  next_ = now() + interval;
}

}  // namespace shardrun
