#include "ops/common/suggest.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace shardrun {
namespace {

// Case and the marks between words are ignored.
std::string letters_of(std::string_view name) {
  std::string letters;
  for (const unsigned char letter : name) {
    if (letter != '-' && letter != '_' && letter != ' ') letters += static_cast<char>(std::tolower(letter));
  }
  return letters;
}

// The optimal string alignment distance: an edit adds, drops or changes a letter, or swaps two neighbours.
std::size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector edits(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      std::size_t& fewest = edits[i][j] = std::max(i, j);
      if (i == 0 || j == 0) continue;
      fewest = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1, edits[i - 1][j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        fewest = std::min(fewest, edits[i - 2][j - 2] + 1);
    }
  }
  return edits.back().back();
}

}  // namespace

std::string nearest_name(std::string_view typed, const std::vector<std::string>& names) {
  const std::string wanted = letters_of(typed);
  std::size_t too_many = std::min<std::size_t>(wanted.size() / 3, 2) + 1;
  std::string nearest;
  std::vector<std::string> completions;
  for (const std::string& name : names) {
    const std::string letters = letters_of(name);
    if (wanted.size() >= 3 && letters.starts_with(wanted)) completions.push_back(name);
    if (const std::size_t edits = edit_distance(wanted, letters); edits < too_many) {
      too_many = edits;
      nearest = name;
    }
  }
  return nearest.empty() && completions.size() == 1 ? completions.front() : nearest;
}

std::string suggestion(std::string_view typed, const std::vector<std::string>& names, std::string_view otherwise) {
  const std::string nearest = nearest_name(typed, names);
  return nearest.empty() ? std::string(otherwise) : fmt::format("; did you mean '{}'?", nearest);
}

}  // namespace shardrun
