// What the header of a plain format says of one array. A plain format has a header, and then values as they lie in
// memory.
#pragma once

#include "core/error.hpp"
#include "formats/conventions.hpp"
#include "storage/plain_array.hpp"

namespace shardrun::plain {

// Of the array in a format that gives it no name. It is the one that `import` writes.
inline constexpr const char* unnamed_path = "/data";

inline constexpr bool is_big_endian_host = std::endian::native == std::endian::big;

struct Variable {
  std::string path;  // with any #member
  Shape shape;
  bool is_fortran = false;  // `values` has the axes in the opposite order
  PlainArray values;
  bool is_numeric = true;
  bool is_boolean = false;
  std::string unsupported_type;  // the name of a type of numbers that cannot be read
  std::vector<std::string> dimension_names;
  // If the format has attributes. It needs the file open, and messages call the variable `name`.
  std::function<Conventions(const std::string& name)> read_conventions;
};

Error truncated_header(const std::string& file);

// Throws unless the values can be counted, and written to an output.
void check_shape(const std::string& name, const Shape& shape);

// Throws unless the array is all that follows the header.
void check_length(const std::string& file, const Shape& shape, std::string_view type_name, Index value_bytes,
                  Index bytes_after_header);

}  // namespace shardrun::plain
