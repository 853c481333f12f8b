// How to read a file that is not HDF5. Whatever is unset is worked out from the file.
#pragma once

#include <optional>
#include <string>

#include "core/region.hpp"

namespace shardrun {

enum class Format : std::uint8_t { automatic, text, npy, rodinia };

// As a delimiter, it stands for any run of spaces and tabs.
inline constexpr char blank = ' ';

struct ImportOptions {
  Format format = Format::automatic;
  std::optional<char> delimiter;
  std::optional<char> decimal;
  std::optional<bool> has_header;
  std::optional<std::string> comment;  // what starts a comment line; empty if nothing does
  Index skip_lines = 0;
};

}  // namespace shardrun
