#include "formats/zarr/chunk_files.hpp"

#include <fmt/ranges.h>

#include <charconv>

#include "storage/failure.hpp"
#include "storage/plain_array.hpp"

namespace shardrun::zarr {
namespace {

constexpr std::uint64_t never_written = ~std::uint64_t{0};

// The chunks of one shard.
ChunkGrid slots_of(const Layout& layout) { return {layout.files.shape, layout.chunks.shape}; }

}  // namespace

std::string key_of(const Layout& layout, Index file) {
  if (!layout.has_numbered_keys) return layout.key_prefix;
  Shape place = layout.files.box_of(file).start;
  std::ranges::transform(place, layout.files.shape, place.begin(), std::divides());
  return layout.key_prefix + fmt::to_string(fmt::join(place, std::string_view(&layout.separator, 1)));
}

Index file_with_key(const Layout& layout, const std::string& key) {
  const ChunkGrid& grid = layout.files;
  Index file = 0;
  std::size_t at = layout.key_prefix.size();
  for (std::size_t axis = 0; layout.has_numbered_keys && axis < grid.extent.size(); ++axis) {
    Index place = -1;
    if (at < key.size()) at = std::from_chars(&key[at], key.data() + key.size(), place).ptr - key.data() + 1;
    if (place < 0 || place >= grid.along(axis)) return no_index;
    file = file * grid.along(axis) + place;
  }
  return key_of(layout, file) == key ? file : no_index;
}

ChunkPlace place_of(const Layout& layout, Index chunk) {
  if (!layout.sharding) return {.file = chunk};
  Shape start = layout.chunks.box_of(chunk).start;
  const Index file = layout.files.chunk_at(start);
  std::ranges::transform(start, layout.files.shape, start.begin(), std::modulus());
  return {file, slots_of(layout).chunk_at(start)};
}

Index ShardIndex::bytes_for(const Layout& layout) { return slots_of(layout).count() * 2 * size_of(Type::u64); }

ShardIndex::ShardIndex(const Layout& layout, const File& shard) {
  const Encoding& encoding = layout.sharding->index;
  const Index file_bytes = shard.size();
  const Index bytes = bytes_for(layout);
  const Index stored_bytes = bytes + std::ssize(encoding.codecs) * Codec::checksum_bytes;
  try {
    if (stored_bytes > file_bytes)
      throw Failure(fmt::format("it needs {} bytes, but the file has {}", stored_bytes, file_bytes));
    Workspace workspace;
    const auto stored = workspace.next(stored_bytes);
    shard.read(stored.data(), stored_bytes, layout.sharding->has_index_first ? 0 : file_bytes - stored_bytes);
    entries_.resize(bytes / sizeof(std::uint64_t));
    decode_chunk(encoding.codecs, stored, bytes, workspace, reinterpret_cast<std::byte*>(entries_.data()));
    if (encoding.is_swapped) swap_bytes(entries_.data(), std::ssize(entries_), Type::u64);
    const Range values =
        Range{0, file_bytes - stored_bytes}.shifted(layout.sharding->has_index_first ? stored_bytes : 0);
    for (std::size_t i = 0; i < entries_.size(); i += 2) {
      const bool is_absent = entries_[i] == never_written && entries_[i + 1] == never_written;
      if (!is_absent && (Int128{entries_[i]} < values.begin || Int128{entries_[i]} + entries_[i + 1] > values.end))
        throw Failure(fmt::format("it puts chunk {} outside the bytes that the file has for chunks", i / 2));
    }
  } catch (const Failure& cause) {
    throw Failure(fmt::format("the index of the shard {} is bad: {}", shard.name(), cause.what()));
  }
}

std::optional<Range> ShardIndex::find(Index slot) const {
  if (entries_[2 * slot] == never_written) return {};
  return Range{0, static_cast<Index>(entries_[2 * slot + 1])}.shifted(static_cast<Index>(entries_[2 * slot]));
}

Index ShardIndex::count_written(const Layout& layout, Index file) const {
  const ChunkGrid slots = slots_of(layout);
  const Shape within = layout.files.box_of(file).count;
  const bool is_whole = within == slots.extent;
  Index count = 0;
  for (Index slot = 0; slot < std::ssize(entries_) / 2; ++slot) {
    if (find(slot) && (is_whole || std::ranges::equal(slots.box_of(slot).start, within, std::less()))) ++count;
  }
  return count;
}

}  // namespace shardrun::zarr
