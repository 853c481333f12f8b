#include "formats/zarr/reader.hpp"

#include <fmt/ranges.h>

namespace shardrun::zarr {
namespace {

// Reading this much of an uncompressed chunk repays opening its file.
constexpr Index least_part_bytes = Index{32} << 10;

Index next_serial() {
  static std::atomic<Index> count = 0;
  return ++count;
}

struct FoundFile {
  std::pair<Index, Index> key;  // the serial number of a reader, and the number of its file
  File file;
  Index bytes = 0;
  std::shared_ptr<const ShardIndex> index;
};

// A thread often wants several parts of a file in a row.
thread_local FoundFile last_found;

// Those of two layers of shards, where the memory allows.
Index indexes_to_keep(const Layout& layout, const ChunkCache& cache) {
  constexpr Index most = 1024;
  const Index affordable = cache.limit() / 8 / ShardIndex::bytes_for(layout);
  return std::clamp<Index>(std::min(2 * layout.files.per_layer(), affordable), 2, most);
}

// Copies a chunk whose axes are stored in another order.
void to_row_major(const Layout& layout, const std::byte* from, std::byte* to) {
  const Shape& shape = layout.chunks.shape;
  const Index value_bytes = size_of(layout.type);
  const auto& order = layout.encoding.order;
  Shape stored_shape(shape.size());
  std::ranges::transform(order, stored_shape.begin(), [&](Index axis) { return shape[axis]; });
  const Shape from_steps = dense_strides(stored_shape, value_bytes);
  const Shape to_steps = dense_strides(shape, value_bytes);
  std::vector<StridedCopy::Axis> axes(shape.size());
  for (std::size_t i = 0; i < shape.size(); ++i) axes[order[i]] = {stored_shape[i], from_steps[i], to_steps[order[i]]};
  StridedCopy::of_values(0, to, value_bytes, std::move(axes)).copy_from(from);
}

}  // namespace

Reader::Reader(const StoredArray& array, ChunkCache& cache)
    : array_(array),
      folder_(array.files.back()),
      cache_(cache),
      layout_(from_bytes<Layout>(array.details)),
      serial_(next_serial()),
      reads_in_place_(layout_.encoding.codecs.empty() && layout_.encoding.order.empty() &&
                      has_long_parts(layout_.chunks, layout_.chunk_bytes(), least_part_bytes)),
      indexes_(indexes_to_keep(layout_, cache)),
      has_checked_folder_(folder_.was_observed_here()) {
  // The folder is checked when the run ends, and by one rank alone, since that takes a call for each chunk file.
  std::ranges::for_each(std::span(array.files).first(array.files.size() - 1), &InputFile::require_unchanged);
  const Index value_bytes = size_of(layout_.type);
  gather_ = {.grid = layout_.chunks.of_values(1),
             .value_bytes = value_bytes,
             .element_bytes = value_bytes,
             .source = {.name = array.name(),
                        .count = layout_.chunks.count(),
                        .per_layer = layout_.chunks.per_layer(),
                        .bytes = layout_.chunk_bytes(),
                        .stage_bytes = layout_.chunk_bytes(),
                        .useful_bytes =
                            [this, value_bytes](Index chunk) {
                              return count_of(layout_.chunks.box_of(chunk).count) * value_bytes;
                            },
                        .decode = std::bind_front(&Reader::decode, this)},
             .copy_directly = std::bind_front(&Reader::copy_directly, this)};
}

// This thread may be a caller's, which outlives the run.
Reader::~Reader() {
  if (last_found.key.first == serial_) last_found = {};
}

void Reader::read(const Region& region, void* to) const {
  if (region.size() == 0) return;
  naming_failures(gather_.source.name, [&] { gather_.read(cache_, region, static_cast<std::byte*>(to)); });
  if (layout_.encoding.is_swapped) swap_bytes(to, region.size(), layout_.type);
}

File Reader::open(Index file) const {
  const std::string key = key_of(layout_, file);
  File opened = folder_.open_below(key);
  if (opened) return opened;
  if (array_.chunks.unwritten == 0) throw folder_.changed(fmt::format("its file {} is gone", key));
  // This host may have a copy of its own, which lacks more files than the one that was described.
  if (!has_checked_folder_.exchange(true)) folder_.require_unchanged();
  return opened;
}

// Nothing for a chunk that was never written.
std::optional<Reader::OpenChunk> Reader::find(Index chunk) const {
  FoundFile& last = last_found;
  const ChunkPlace place = place_of(layout_, chunk);
  if (const std::pair key(serial_, place.file); last.key != key) {
    last = {.file = open(place.file)};
    if (last.file && layout_.sharding) {
      last.index = indexes_.get(place.file, [&] { return std::make_shared<const ShardIndex>(layout_, last.file); });
    } else if (last.file) {
      last.bytes = last.file.size();
    }
    last.key = key;
  }
  if (!last.file) return {};
  const auto bytes = last.index ? last.index->find(place.slot) : Range{0, last.bytes};
  if (!bytes) return {};
  // No codec makes a chunk this much longer.
  const Index plain_bytes = layout_.chunk_bytes();
  if (layout_.encoding.codecs.empty() ? bytes->size() != plain_bytes : bytes->size() > 2 * plain_bytes + (1 << 16))
    throw bad_chunk(chunk, last.file,
                    fmt::format("it holds {} bytes, but its values take {}", bytes->size(), plain_bytes));
  return OpenChunk{last.file, *bytes};
}

Failure Reader::bad_chunk(Index chunk, const File& file, std::string_view cause) const {
  return Failure(fmt::format("the chunk at [{}] in {} is bad: {}", fmt::join(layout_.chunks.box_of(chunk).start, ", "),
                             file.name(), cause));
}

bool Reader::copy_directly(Index chunk, const StridedCopy& block) const {
  if (array_.chunks.unwritten == 0 && !reads_in_place_) return false;
  const auto stored = find(chunk);
  if (!stored) block.fill_with(layout_.fill.data(), std::ssize(layout_.fill));
  if (stored && reads_in_place_) block.read_from(stored->file, stored->bytes.begin);
  return !stored || reads_in_place_;
}

void Reader::decode(Index chunk, Workspace& workspace, std::byte* to) const {
  const Index bytes = layout_.chunk_bytes();
  const auto stored = find(chunk);
  // The cache decodes ahead, whether or not a chunk was written.
  if (!stored) return StridedCopy{.to = to, .run = bytes}.fill_with(layout_.fill.data(), std::ssize(layout_.fill));
  const Encoding& encoding = layout_.encoding;
  const bool is_row_major = encoding.order.empty();
  if (encoding.codecs.empty() && is_row_major) return stored->file.read(to, bytes, stored->bytes.begin);
  const auto raw = workspace.next(stored->bytes.size());
  stored->file.read(raw.data(), std::ssize(raw), stored->bytes.begin);
  try {
    const std::byte* decoded = decode_chunk(encoding.codecs, raw, bytes, workspace, is_row_major ? to : nullptr);
    if (!is_row_major) to_row_major(layout_, decoded, to);
  } catch (const Failure& cause) {
    throw bad_chunk(chunk, stored->file, cause.what());
  }
}

}  // namespace shardrun::zarr
