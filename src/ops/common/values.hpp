// Reads the text of an option's value. A BadValue says what was expected; the caller adds the option's name.
#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/region.hpp"
#include "core/text.hpp"

namespace shardrun {

struct BadValue : std::runtime_error {
  using std::runtime_error::runtime_error;

  std::string message(std::string_view name, std::string_view value) const;
};

// Splits at commas. Empty text has one empty item, which the item's parser then refuses.
std::vector<std::string> split_list(const std::string& text);

// Allows 1e6 for 1000000.
Index parse_count(const std::string& text, Index least, Index most = no_index);
std::string parse_path(const std::string& text);
std::uint64_t parse_seed(const std::string& text);
long double parse_number(const std::string& text);
// 256MiB, 8G, 1.5GB. K, M, G and T alone are powers of 1024, as in Slurm.
Index parse_size(const std::string& text, Index least);
// Numbers with commas between them, which may be nan, inf or -inf. Each is returned once, in order, with NaN last.
std::vector<long double> parse_value_set(const std::string& text);

// A:B, A:, :B, or N alone for N:N+1. An open end is no_index.
Range parse_slice(const std::string& text);

std::size_t parse_name(const std::string& text, std::span<const std::string_view> names);

// `names` are in the order of the enumeration.
template <class Enum>
Enum parse_choice(const std::string& text, std::initializer_list<std::string_view> names) {
  return static_cast<Enum>(parse_name(text, names));
}

}  // namespace shardrun
