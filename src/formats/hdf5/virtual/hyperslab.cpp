#include "formats/hdf5/virtual/hyperslab.hpp"

#include <algorithm>

namespace shardrun {
namespace {

Index product_of(std::span<const Index> lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), Index{1}, std::multiplies());
}

void raise_bounds(const Spans& spans, std::size_t axis, Shape& bounds) {
  for (const Span& span : spans) {
    bounds.resize(std::max(bounds.size(), axis + 1));
    bounds[axis] = std::max(bounds[axis], span.end());
    raise_bounds(span.inner, axis + 1, bounds);
  }
}

}  // namespace

Index Span::count_before(Index index) const {
  if (index <= start) return 0;
  return std::min(size, (index - start) / stride * block + std::min((index - start) % stride, block));
}

Spans spans_of_box(std::span<const Index> lengths) {
  if (lengths.empty()) return {};
  return {{.size = lengths.front(), .inner = spans_of_box(lengths.subspan(1))}};
}

Shape upper_bounds_of(const Spans& spans) {
  Shape bounds;
  raise_bounds(spans, 0, bounds);
  return bounds;
}

Hyperslab::Hyperslab(const Spans& spans, const Shape& extent)
    : nodes_(nodes_of(spans, extent)), size_(size_of(nodes_)), runs_(runs_of(nodes_)) {
  if (size_ > 0) hull_ = {place_of(0), place_of(size_ - 1) + 1};
}

Hyperslab::Nodes Hyperslab::nodes_of(const Spans& spans, std::span<const Index> extent) {
  const Index places = product_of(extent);
  if (places == 0) return {};
  if (spans.empty()) return {{.indices = {.stride = places, .block = places, .size = places}}};
  Nodes nodes;
  for (const Span& span : spans) {
    Node node{.indices = {span.start, span.stride, span.block, span.size},
              .step = places / extent.front(),
              .before = size_of(nodes),
              .inner = nodes_of(span.inner, extent.subspan(1))};
    node.weight = size_of(node.inner);
    if (node.weight == 0 || span.size == 0) continue;
    Span& own = node.indices;
    if (own.block == own.stride || own.size <= own.block) own.stride = own.block = own.size;
    if (node.weight == node.step) {
      for (Index* count : {&own.start, &own.stride, &own.block, &own.size}) *count *= node.step;
      node.step = node.weight = 1;
      node.inner = Nodes();
    }
    nodes.push_back(std::move(node));
  }
  return nodes;
}

Index Hyperslab::size_of(const Nodes& nodes) {
  return nodes.empty() ? 0 : nodes.back().before + nodes.back().indices.size * nodes.back().weight;
}

Index Hyperslab::runs_of(const Nodes& nodes) {
  Index runs = 0;
  for (const Node& node : nodes) {
    const Span& own = node.indices;
    runs += node.inner.empty() ? ceil_div(own.size, own.block) : own.size * runs_of(node.inner);
  }
  return runs;
}

Index Hyperslab::count_before(Index place) const {
  Index count = 0;
  for (const Nodes* nodes = &nodes_; !nodes->empty();) {
    const auto after =
        std::ranges::upper_bound(*nodes, place, {}, [](const Node& node) { return node.indices.start * node.step; });
    if (after == nodes->begin()) break;
    const Node& node = after[-1];
    const Index index = place / node.step;
    const Index earlier = node.indices.count_before(index);
    count += node.before + earlier * node.weight;
    if (node.inner.empty() || node.indices.count_before(index + 1) == earlier) break;
    place %= node.step;
    nodes = &node.inner;
  }
  return count;
}

Region Hyperslab::places_from(const Nodes& nodes, Index ordinal, Index most) {
  const Node& node = std::ranges::upper_bound(nodes, ordinal, {}, &Node::before)[-1];
  const Span& own = node.indices;
  const Index at = (ordinal - node.before) / node.weight;
  const Index first = own.index_at(at) * node.step;
  const Index left = own.size - at;
  const Index left_in_block = std::min(own.block - at % own.block, left);
  if (node.inner.empty()) {
    const Index run = std::min(left_in_block, most);
    return {first, run == own.block ? std::min(left, most) / run : 1, run, own.stride};
  }
  Region places = places_from(node.inner, (ordinal - node.before) % node.weight, most);
  places.first += first;
  if (places.columns != node.weight) return places;
  // Each index has a single run, so the next indices give the next rows.
  places.rows = std::min(own.block == 1 ? left : left_in_block, most / node.weight);
  places.stride = (own.block == 1 ? own.stride : 1) * node.step;
  return places;
}

}  // namespace shardrun
