// What the user should be told about how a source was read.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "kernels/portable.hpp"

namespace shardrun {

// Distinct texts in the order of their first appearance, cut short because each of many files may bring its own.
class ShortList {
 public:
  void add(const std::string& text) {
    constexpr std::size_t most = 8;
    if (std::ranges::count(texts_, text) > 0 || texts_.size() > most) return;
    texts_.push_back(texts_.size() < most ? text : "...");
  }
  void add(const std::vector<std::string>& texts) {
    for (const std::string& text : texts) add(text);
  }

  const std::vector<std::string>& texts() const { return texts_; }

 private:
  std::vector<std::string> texts_;
};

struct ReadNotes {
  ShortList missing;      // the rules by which values are missing
  ShortList not_applied;  // attributes that may change the meaning of the values, but were not followed
  ShortList skipped;      // the files that lack the data set
  Index files = 0;
  Index datasets = 0;
  Index skipped_files = 0;
  Index virtual_sources = 0;
  Index padding = 0;  // the values that netCDF variables lack of their unlimited dimension
  Index unwritten_chunks = 0;
  bool has_gaps = false;  // between virtual sources
};

}  // namespace shardrun
