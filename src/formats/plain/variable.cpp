#include "formats/plain/variable.hpp"

#include <fmt/ranges.h>

#include "core/box.hpp"

namespace shardrun::plain {

Error truncated_header(const std::string& file) {
  return bad_input("{} is truncated: it ends within its header", file);
}

void check_shape(const std::string& name, const Shape& shape) {
  if (std::ssize(shape) > most_array_axes)
    throw bad_input("{} has {} axes, but HDF5 allows {}", name, shape.size(), most_array_axes);
  if (claimed_count(shape) > max_elements)
    throw bad_input("{} claims the impossible shape ({})", name, fmt::join(shape, ", "));
}

void check_length(const std::string& file, const Shape& shape, std::string_view type_name, Index value_bytes,
                  Index bytes_after_header) {
  const Int128 promised = Int128{count_of(shape)} * value_bytes;
  if (promised == bytes_after_header) return;
  const bool is_short = bytes_after_header < promised;
  throw bad_input("{} is {}: its header promises ({}) {} values in {} bytes, but {} follow", file,
                  is_short ? "truncated" : "too long", fmt::join(shape, ", "), type_name, promised,
                  is_short ? std::to_string(bytes_after_header) : "more");
}

}  // namespace shardrun::plain
