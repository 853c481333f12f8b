// How the numbers inside an HDF5 element type get into memory.
#pragma once

#include <optional>

#include "formats/hdf5/hdf5.hpp"

namespace shardrun::h5 {

struct Element {
  Type type = Type::f64;
  Shape trailing_axes;             // of an array type
  Handle memory_type;              // what to ask H5Dread for
  Index offset = 0;                // of a member in its record
  bool is_stored_as_read = false;  // so its bytes can be taken from the file at `offset`
  bool is_swapped = false;         // read in the other byte order
  bool is_extended = false;        // read as 128-bit floats, which narrow_extended() must follow
  bool is_boolean = false;

  Index count() const { return count_of(trailing_axes); }
};

// Nothing if the type holds no numbers. An empty `member` takes the whole element.
std::optional<Element> element_of(hid_t stored_type, const std::string& member);

std::vector<std::string> members_of(hid_t stored_type);

// False if it has parts, such as strings of any length, whose size in the file is not their size in memory.
bool has_fixed_size(hid_t stored_type);

bool has_fill_value(hid_t creation);
// One element in the memory type. Zeros if the data set has no fill value.
std::vector<std::byte> fill_value_of(hid_t creation, hid_t memory_type);

// Returns the offset of the first value that float64 cannot hold exactly, or no_index.
Index narrow_extended(const void* from, Index count, double* to);

}  // namespace shardrun::h5
