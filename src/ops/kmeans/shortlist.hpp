// Keeps the rows with the highest scores.
#pragma once

#include <vector>

#include "kernels/portable.hpp"

namespace shardrun::kmeans {

struct Candidate {
  double score = -infinity;
  Index row = no_index;

  // Whether this comes first. A NaN never does.
  bool operator<(const Candidate& other) const { return score != other.score ? score > other.score : row < other.row; }
};

class Shortlist {
 public:
  explicit Shortlist(Index count) : count_(count) {}

  void offer(const Candidate& candidate) {
    if (!(candidate < cutoff_)) return;
    candidates_.push_back(candidate);
    if (std::ssize(candidates_) > 2 * count_) prune();
  }

  void offer_all(const std::vector<Candidate>& candidates) {
    for (const Candidate& candidate : candidates) offer(candidate);
  }

  std::vector<Candidate> best() {
    prune();
    std::sort(candidates_.begin(), candidates_.end());
    return candidates_;
  }

 private:
  void prune() {
    if (std::ssize(candidates_) <= count_) return;
    std::nth_element(candidates_.begin(), candidates_.begin() + count_, candidates_.end());
    cutoff_ = candidates_[count_];
    candidates_.resize(count_);
  }

  Index count_;
  Candidate cutoff_;
  std::vector<Candidate> candidates_;
};

}  // namespace shardrun::kmeans
