// What a file says of one axis of an array. A text is empty where the file gives none.
#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "kernels/types.hpp"

namespace shardrun {

struct StoredAxis {
  std::string name;        // of its dimension
  std::string coordinate;  // the path of its coordinate array, in the file that holds the array

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, coordinate);
  }
};

// The names of an axis's indices are its labels. They are held whole, so a longer axis counts as having none.
inline constexpr Index most_labels = 1 << 17;

// Texts of one width that lie end to end, each padded with null bytes.
inline std::vector<std::string> read_padded_texts(Index count, Index width, const std::function<void(void*)>& read) {
  std::string all(count * width, '\0');
  read(all.data());
  std::vector<std::string> texts(count);
  for (Index i = 0; i < count; ++i) texts[i].assign(&all[i * width], strnlen(&all[i * width], width));
  return texts;
}

// The same for sizes that a file claims.
inline std::vector<std::string> read_padded_labels(Index count, Int128 width, const std::function<void(void*)>& read) {
  constexpr Index most_bytes = 64 * most_labels;
  if (count > most_labels || count * width == 0 || count * width > most_bytes) return {};
  return read_padded_texts(count, static_cast<Index>(width), read);
}

}  // namespace shardrun
