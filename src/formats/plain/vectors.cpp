#include "formats/plain/vectors.hpp"

#include <boost/endian/arithmetic.hpp>

namespace shardrun::plain {

std::vector<Variable> read_vecs(const File& file, Type type) {
  const Index file_bytes = file.size();
  boost::endian::little_int32_t length{};
  constexpr Index length_bytes = sizeof length;
  if (file_bytes < length_bytes) throw truncated_header(file.name());
  file.read(&length, length_bytes, 0);
  const Index columns = length;
  if (columns <= 0) throw bad_input("{} is damaged: its first row claims {} values", file.name(), columns);
  const Index row_bytes = length_bytes + columns * size_of(type);
  if (file_bytes % row_bytes != 0) {
    throw bad_input(
        "{} is truncated, or has rows of different lengths: its {} bytes are no whole number of rows like the first, "
        "which has {} {} values",
        file.name(), file_bytes, columns, name_of(type));
  }
  const Shape shape{file_bytes / row_bytes, columns};
  check_shape(file.name(), shape);
  return {{.path = unnamed_path,
           .shape = shape,
           .values = {.offset = length_bytes,
                      .type = type,
                      .is_swapped = is_big_endian_host,
                      .extent = shape,
                      .strides = {row_bytes, size_of(type)},
                      .has_row_lengths = true}}};
}

std::vector<Variable> read_bin(const File& file, Type type) {
  std::array<boost::endian::little_uint32_t, 2> lengths{};
  constexpr Index header_bytes = sizeof lengths;
  if (file.size() < header_bytes) throw truncated_header(file.name());
  file.read(lengths.data(), header_bytes, 0);
  const Shape shape(lengths.begin(), lengths.end());
  check_shape(file.name(), shape);
  check_length(file.name(), shape, name_of(type), size_of(type), file.size() - header_bytes);
  return {{.path = unnamed_path,
           .shape = shape,
           .values = {.offset = header_bytes, .type = type, .is_swapped = is_big_endian_host}}};
}

}  // namespace shardrun::plain
