// A selection of an array's elements, as HDF5's hyperslabs and their unions make them. The selected elements are
// numbered in row-major order; such a number is an element's ordinal, and its row-major index in the array its place.
#pragma once

#include <span>

#include "core/region.hpp"

namespace shardrun {

// Blocks of indices along one axis, and what is selected along the later axes at each of those indices.
struct Span {
  Index start = 0;
  Index stride = 1;  // from one block to the next
  Index block = 1;
  Index size = 0;           // how many indices in all, so the last block may be cut short; no_index for no end
  std::vector<Span> inner;  // empty selects all

  Index index_at(Index ordinal) const { return start + ordinal / block * stride + ordinal % block; }
  Index count_before(Index index) const;
  Index end() const { return size == 0 ? start : index_at(size - 1) + 1; }

  bool operator==(const Span&) const = default;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(start, stride, block, size, inner);
  }
};

// In rising order, without overlaps. No spans at all select everything.
using Spans = std::vector<Span>;

// The box from the origin with these lengths.
Spans spans_of_box(std::span<const Index> lengths);

// One past the largest index along each axis that the spans name.
Shape upper_bounds_of(const Spans& spans);

class Hyperslab {
 public:
  // The spans must lie within the extent.
  Hyperslab(const Spans& spans, const Shape& extent);

  Index size() const { return size_; }
  // From the first place to the last.
  Range hull() const { return hull_; }
  bool is_contiguous() const { return size_ == hull_.size(); }
  // At most how many stretches of neighbouring places it has.
  Index runs() const { return runs_; }

  Index place_of(Index ordinal) const { return places_from(ordinal, 1).first; }
  // The ordinals of the selected elements among some places.
  Range ordinals_within(Range places) const { return {count_before(places.begin), count_before(places.end)}; }

  // Calls visit(places, first ordinal) with regions that together hold the places of `ordinals`, in order.
  template <class Visit>
  void for_each_region(Range ordinals, Visit visit) const {
    for (Index ordinal = ordinals.begin; ordinal < ordinals.end;) {
      const Region places = places_from(ordinal, ordinals.end - ordinal);
      visit(places, ordinal);
      ordinal += places.size();
    }
  }

 private:
  // A span whose fully selected inner axes are merged into its own.
  struct Node {
    Span indices;      // without its inner spans
    Index step = 1;    // places from one index to the next
    Index weight = 1;  // selected elements at each index
    Index before = 0;  // selected elements in the earlier nodes of its list
    std::vector<Node> inner;
  };
  using Nodes = std::vector<Node>;

  static Nodes nodes_of(const Spans& spans, std::span<const Index> extent);
  static Index size_of(const Nodes& nodes);
  static Index runs_of(const Nodes& nodes);
  static Region places_from(const Nodes& nodes, Index ordinal, Index most);

  Index count_before(Index place) const;
  // The places of up to `most` elements, as many as one region can hold.
  Region places_from(Index ordinal, Index most) const { return places_from(nodes_, ordinal, most); }

  Nodes nodes_;
  Index size_;
  Index runs_;
  Range hull_;
};

}  // namespace shardrun
