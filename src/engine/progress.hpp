// Tells a user how far a long run has come, through a hook.
#pragma once

#include <atomic>
#include <string>

#include "comm/hooks.hpp"
#include "engine/stopwatch.hpp"

namespace shardrun {

class Progress {
 public:
  enum class Unit : std::uint8_t { bytes, iterations };

  // A stage of the work, for as long as this lives. One that begins inside another is not shown.
  class Stage {
   public:
    // `total` is zero if it is not known. Of iterations it is the most that there can be.
    Stage(Progress& progress, std::string name, double total = 0, double done = 0, Unit unit = Unit::bytes);
    Stage(const Stage&) = delete;
    Stage& operator=(const Stage&) = delete;
    ~Stage();

    // Threads may call at once.
    void add(double amount) { added_ += amount; }

   private:
    friend Progress;

    Progress& progress_;
    std::string name_;
    double total_;
    double done_before_;
    Unit unit_;
    double began_ = now();
    std::atomic<double> added_ = 0;
  };

  // Without hooks it is silent.
  explicit Progress(const Hooks* hooks = nullptr) : hooks_(hooks) {}

  // What the lines begin with.
  void set_subject(std::string subject) { subject_ = std::move(subject); }
  // Reports if it is time to. Only the thread that begins stages may call it.
  void show();

 private:
  static constexpr double interval = 0.25;

  ProgressLine describe(const Stage& stage) const;

  const Hooks* hooks_;
  double next_ = now() + interval;
  std::string subject_;
  const Stage* stage_ = nullptr;
};

}  // namespace shardrun
