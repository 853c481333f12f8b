#include "formats/hdf5/virtual/virtual_layout.hpp"

#include "formats/hdf5/locate.hpp"
#include "formats/hdf5/virtual/source_series.hpp"
#include "storage/plain_array.hpp"

namespace shardrun {

std::pair<Span*, Index> unlimited_span_of(Spans& spans) {
  Index axis = 0;
  for (Spans* level = &spans; !level->empty(); level = &level->front().inner, ++axis) {
    if (level->front().size == no_index) return {&level->front(), axis};
  }
  return {nullptr, 0};
}

namespace h5 {
namespace {

Failure damaged() { return Failure("the mappings of its virtual layout are damaged"); }

// Nothing if it selects nothing.
std::optional<Spans> decode_regular(Fields& fields, Index rank, Index width) {
  if (rank == 0) return Spans{};
  Span span{.start = fields.number(width), .stride = fields.number(width)};
  const Index count = fields.number_or_unlimited(width);
  span.block = fields.number_or_unlimited(width);
  auto inner = decode_regular(fields, rank - 1, width);
  if (!inner || count == 0 || span.block == 0) return {};
  span.inner = std::move(*inner);
  if (count == 1) {
    span.size = span.block;
    span.stride = span.block = 1;
    return Spans{span};
  }
  if (span.stride < span.block || (count != no_index && count > max_elements / span.stride)) throw damaged();
  span.size = count == no_index ? no_index : count * span.block;
  return Spans{span};
}

// Each box is its first index along every axis, and then its last. They come in row-major order, and those that start
// together along an axis also end together.
Spans spans_of_boxes(std::span<const Index> boxes, Index rank, Index axis) {
  Spans spans;
  while (axis < rank && !boxes.empty()) {
    const Range own{boxes[axis], boxes[rank + axis] + 1};
    std::size_t taken = 0;
    while (taken < boxes.size() && boxes[taken + axis] == own.begin && boxes[taken + rank + axis] + 1 == own.end)
      taken += 2 * rank;
    Spans inner = spans_of_boxes(boxes.first(taken), rank, axis + 1);
    boxes = boxes.subspan(taken);
    Span* last = spans.empty() ? nullptr : &spans.back();
    if (own.size() <= 0 || (last != nullptr && own.begin < last->end())) throw damaged();
    if (last != nullptr && last->block == own.size() && last->inner == inner) {
      if (last->size == last->block) last->stride = own.begin - last->start;
      if (last->index_at(last->size) == own.begin) {
        last->size += own.size();
        continue;
      }
    }
    spans.push_back({own.begin, own.size(), own.size(), own.size(), std::move(inner)});
  }
  return spans;
}

// Nothing if it selects nothing.
std::optional<Spans> decode_selection(Fields& fields) {
  const Index kind = fields.number(4);
  const Index version = fields.number(4);
  if (kind == H5S_SEL_ALL || kind == H5S_SEL_NONE) {
    fields.bytes(8);
    return kind == H5S_SEL_ALL ? std::optional(Spans{}) : std::nullopt;
  }
  if (kind != H5S_SEL_HYPERSLABS || version < 1 || version > 3) throw damaged();
  const bool is_regular = version >= 2 && (fields.number(1) & 1) != 0;
  const Index width = version == 3 ? fields.number(1) : 4 * version;
  if (version < 3) fields.bytes(version == 1 ? 8 : 4);  // padding, and the length of the rest
  const Index rank = fields.number(4);
  if (rank < 1 || rank > H5S_MAX_RANK || width == 0) throw damaged();
  if (is_regular) return decode_regular(fields, rank, width);
  const Index count = fields.number(width);
  if (count > fields.left() / (2 * rank * width)) throw damaged();
  if (count == 0) return {};
  std::vector<Index> boxes(count * 2 * rank);
  for (Index& index : boxes) index = fields.number(width);
  return spans_of_boxes(boxes, rank, 0);
}

// Calls visit(mapping) for those that select something. `block` is the object in the global heap.
void decode_mappings(std::string_view block, Index length_bytes, const std::function<void(DeclaredMapping)>& visit) {
  constexpr std::size_t checksum_bytes = 4;
  const std::string_view content = block.substr(0, std::max(block.size(), checksum_bytes) - checksum_bytes);
  if (Fields(block.substr(content.size())).number(checksum_bytes) != metadata_checksum(content)) throw damaged();
  Fields fields(content);
  const Index version = fields.number(1);
  if (version > 1) throw Failure("its virtual layout comes from a later release of HDF5 than this shardrun knows");
  // From version 1 on, a mapping may take a name from an earlier one.
  enum Flag : std::uint8_t { shares_file = 1, shares_path = 2, is_in_same_file = 4 };
  std::vector<std::string_view> files;
  std::vector<std::string_view> paths;
  const auto take_name = [&](bool is_shared, const std::vector<std::string_view>& earlier) {
    if (!is_shared) return fields.text();
    const Index origin = fields.number(length_bytes);
    return origin < std::ssize(earlier) ? earlier[origin] : throw damaged();
  };
  for (Index left = fields.number(length_bytes); left > 0; --left) {
    const Index flags = version == 0 ? 0 : fields.number(1);
    files.push_back((flags & is_in_same_file) != 0 ? "." : take_name((flags & shares_file) != 0, files));
    paths.push_back(take_name((flags & shares_path) != 0, paths));
    auto source = decode_selection(fields);
    auto target = decode_selection(fields);
    if (source && target)
      visit({std::string(files.back()), std::string(paths.back()), std::move(*target), std::move(*source)});
  }
}

std::vector<std::byte> fill_as_read(const Located& located) {
  const Element& element = located.element;
  const std::string& stored = located.virtual_header->fill;
  std::vector<std::byte> fill(element.count() * size_of(element.type));
  if (stored.empty()) return fill;
  if (stored.size() != H5Tget_size(located.type)) throw Failure("its fill value has the wrong size");
  std::vector<std::byte> converted(std::max(stored.size(), H5Tget_size(element.memory_type)));
  std::vector<std::byte> background(converted.size());
  std::memcpy(converted.data(), stored.data(), stored.size());
  check(H5Tconvert(located.type, element.memory_type, 1, converted.data(), background.data(), H5P_DEFAULT));
  if (element.is_extended) {
    narrow_extended(converted.data(), element.count(), reinterpret_cast<double*>(fill.data()));
  } else {
    std::copy_n(converted.begin(), fill.size(), fill.begin());
  }
  if (element.is_swapped) swap_bytes(fill.data(), element.count(), element.type);
  return fill;
}

}  // namespace

VirtualLayout read_virtual_layout(const Located& located) {
  VirtualLayout layout{.member = located.member, .fill = fill_as_read(located)};
  const VirtualHeader& header = *located.virtual_header;
  if (header.heap_address == no_index) return layout;
  PackedList<DeclaredMapping>::Builder mappings;
  const auto add = [&](DeclaredMapping mapping) {
    if (mapping.target.empty()) mapping.target = spans_of_box(located.extent);
    const auto [unlimited, axis] = unlimited_span_of(mapping.target);
    const bool source_is_unlimited = unlimited_span_of(mapping.source).first != nullptr;
    if (axis >= std::ssize(located.extent) + (unlimited == nullptr ? 1 : 0)) throw damaged();
    if (unlimited == nullptr && source_is_unlimited) throw damaged();
    if (unlimited != nullptr && std::ranges::count(layout.growing_axes, axis) == 0) layout.growing_axes.push_back(axis);

    const SourceSeries series(mapping.file, mapping.path, located.holder().name());
    const bool is_series = unlimited != nullptr && !source_is_unlimited;
    if (is_series != series.is_numbered()) throw damaged();
    if (is_series) unlimited->size = unlimited->block;
    for (Index number = 0, length = is_series ? series.length() : 1; number < length; ++number) {
      mapping.file = series.file(number);
      mapping.path = series.path(number);
      mappings.add(mapping);
      if (is_series) unlimited->start += unlimited->stride;
    }
  };
  const FormatReader& format = located.holder().format();
  decode_mappings(format.heap_object(header.heap_address, header.heap_number), format.superblock().length_bytes, add);
  layout.mappings = std::move(mappings).finish();
  return layout;
}

}  // namespace h5
}  // namespace shardrun
