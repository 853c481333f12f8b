// Binary formats: a header, and then one dense array.
#pragma once

#include "formats/text/import.hpp"

namespace shardrun::importing {

struct ArrayHeader {
  Type type = Type::f32;
  Shape shape;
  bool is_swapped = false;
  bool is_fortran = false;  // the first axis varies fastest
};

ArrayHeader read_npy_header(Source& source);
ArrayHeader read_rodinia_header(Source& source);

// The array must be all that is left of `source`.
void copy_array(Source& source, const ArrayHeader& header, const Request& request, Sink& sink);

}  // namespace shardrun::importing
