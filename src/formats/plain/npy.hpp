// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <optional>

#include "formats/plain/variable.hpp"

namespace shardrun::plain {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

// A member of a structured type, or the whole element of any other.
struct NpyField {
  std::string name;
  std::optional<Type> type;  // nothing unless it holds numbers that can be read
  bool is_swapped = false;
  bool is_boolean = false;
  Shape shape;
  Index offset = 0;
};

struct NpyHeader {
  Shape shape;
  bool is_fortran = false;
  bool is_structured = false;  // otherwise there is one field, and it has a type
  std::vector<NpyField> fields;
  Index element_bytes = 0;
};

// `read` gives exactly the next bytes of the file, which may be a pipe, or throws.
NpyHeader read_npy_header(const std::string& name, const std::function<std::string(Index bytes)>& read);

std::vector<Variable> read_npy(const File& file);

}  // namespace shardrun::plain
