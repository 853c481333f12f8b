// The mappings that a virtual data set declares, before any of its sources is opened.
#pragma once

#include "formats/hdf5/virtual/hyperslab.hpp"
#include "storage/packed_list.hpp"

namespace shardrun {

// The selected elements of the source appear, in order, at the selected places of the virtual data set. Either both
// selections have an end, or both go on for as long as the source does.
struct DeclaredMapping {
  std::string file;  // "." for the one that holds the virtual data set
  std::string path;
  Spans target;
  Spans source;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(file, path, target, source);
  }
};

struct VirtualLayout {
  std::string member;               // of a compound type, which is read from every source
  std::vector<Index> growing_axes;  // which are as long as the mappings reach
  std::vector<std::byte> fill;      // one element, as it is read
  PackedList<DeclaredMapping> mappings;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(member, growing_axes, fill, mappings);
  }
};

// The span that has no end and its axis, or null.
std::pair<Span*, Index> unlimited_span_of(Spans& spans);

namespace h5 {

struct Located;

// A numbered series of sources becomes one mapping for each that exists. Throws a Failure if one in between does not.
VirtualLayout read_virtual_layout(const Located& located);

}  // namespace h5
}  // namespace shardrun
