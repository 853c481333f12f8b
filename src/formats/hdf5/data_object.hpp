// A data set that has been found in a file, of any type and layout.
#pragma once

#include "formats/hdf5/attribute_set.hpp"
#include "formats/hdf5/links.hpp"

namespace shardrun::h5 {

// Where a virtual data set keeps its mappings in the global heap, and what it holds between them.
struct VirtualHeader {
  Index heap_address = no_index;  // if it has no mappings
  Index heap_number = 0;
  std::string fill;  // one element of the stored type, or empty for zeros
};

struct DataObject {
  Place place;
  // A virtual data set is not opened, since the library would take 10 KB for each of its mappings, and would open all
  // the sources of one that can grow.
  Handle dataset;
  std::optional<VirtualHeader> virtual_header;
  Handle type;
  Shape extent;
  AttributeSet attributes;

  // Nothing if the object is no data set.
  static std::optional<DataObject> at(const Place& place);

  const OpenFile& holder() const { return *place.file; }

  // The library answers these two from a copy of all the creation properties, which is a tenth of the time that a file
  // takes to open.
  bool is_one_array_in_its_file() const;
  bool may_have_own_fill_value() const;
};

}  // namespace shardrun::h5
