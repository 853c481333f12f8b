#include "formats/hdf5/chunk_reader.hpp"

#include <fmt/ranges.h>

#include "storage/plain_array.hpp"

namespace shardrun::h5 {
namespace {

// About one tile. Smaller chunks keep all threads busy without decoding ahead.
constexpr Index small_chunk_bytes = Index{256} << 10;

// Whether a tile of whole rows takes so much of each chunk that a system call for it is cheaper than caching.
bool has_long_parts(const Chunking& chunking) {
  constexpr Index least_bytes = Index{8} << 10;
  return chunking.grid.per_layer() <= small_chunk_bytes / least_bytes ||
         chunking.bytes / chunking.grid.shape.front() >= least_bytes;
}

// The bytes of each record that all readers together take, or 0 if only one member is read.
Index shared_record_bytes(const ChunkCache& cache, const std::string& table, Index records) {
  const auto found = cache.members.find(table);
  if (found == cache.members.end() || found->second.size() < 2) return 0;
  Index bytes = 0;
  for (const auto& member : found->second) bytes += ceil_div(member.second, std::max<Index>(records, 1));
  return bytes;
}

}  // namespace

ChunkedArray describe_chunks(const Located& located, const Chunking& chunking) {
  const Element& element = located.element;
  const Handle creation(H5Dget_create_plist(located.dataset));
  unsigned options = 0;
  check(H5Pget_chunk_opts(creation, &options));
  auto fill = fill_value_of(creation, element.memory_type);
  if (std::ranges::count(fill, fill.front()) == std::ssize(fill)) fill.resize(1);
  return {.name = located.name(),
          .table = located.file_name + ":" + located.path,
          .chunking = chunking,
          .type = element.type,
          .values = element.count(),
          .member_offset = element.offset,
          .is_swapped = element.is_swapped,
          .filters_edges = (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) == 0,
          .fill = std::move(fill)};
}

ChunkReader::ChunkReader(ChunkedArray array, Decoder decoder, ChunkCache& cache)
    : ChunkReader(std::move(array), nullptr, nullptr, cache) {
  decoder_ = std::move(decoder);
}

ChunkReader::ChunkReader(ChunkedArray array, std::shared_ptr<const File> holder,
                         std::unique_ptr<const ChunkIndex> index, ChunkCache& cache)
    : array_(std::move(array)),
      cache_(cache),
      file_(std::move(holder)),
      index_(std::move(index)),
      grid_(chunking_.grid.of_values(array_.values)),
      value_bytes_(size_of(array_.type)),
      member_bytes_(array_.values * value_bytes_) {
  const Index elements = count_of(chunking_.grid.shape);
  reads_in_place_ = index_ && chunking_.filters.empty() && has_long_parts(chunking_);
  // The cache has only our member of each record, unless others are read too and would decode the chunk again.
  const Index shared_bytes = shared_record_bytes(cache, array_.table, count_of(chunking_.grid.extent));
  shares_records_ = shared_bytes > 0;
  element_step_ = reads_in_place_ || shares_records_ ? chunking_.bytes / elements : member_bytes_;

  const Index wanted_bytes = std::max(shared_bytes, member_bytes_);
  source_ = {.name = shares_records_ ? array_.table : array_.name,
             .count = grid_.count(),
             .per_layer = grid_.per_layer(),
             .bytes = elements * element_step_,
             .stage_bytes = chunking_.bytes,
             .useful_bytes = [this, wanted_bytes](
                                 Index chunk) { return count_of(chunking_.grid.box_of(chunk).count) * wanted_bytes; },
             .decode = std::bind_front(&ChunkReader::decode, this)};
}

void ChunkReader::read(const Region& region, std::byte* to) const {
  // The cache is locked once for many parts.
  constexpr std::size_t most_parts = 64;
  const bool is_small = chunking_.bytes < small_chunk_bytes;
  const Index ahead = is_small || decoder_ ? 0 : region.is_one_run() ? 1 : source_.per_layer;
  std::vector<ChunkPart> parts;
  grid_.for_each_block(region, to, value_bytes_, element_step_, [&](Index chunk, const StridedCopy& block) {
    if (index_ && !index_->is_written(chunk)) {
      // A block that starts within an element also ends within it.
      const Index within = block.from % element_step_ % std::ssize(array_.fill);
      return block.fill_with(array_.fill.data() + within, std::min(block.run, std::ssize(array_.fill) - within));
    }
    if (reads_in_place_) return read_in_place(chunk, block);
    if (is_small && block.bytes() == source_.bytes) return read_whole(chunk, block);
    parts.push_back({chunk, block});
    if (shares_records_) parts.back().block.from += array_.member_offset;
    if (parts.size() == most_parts) cache_.read(source_, parts, ahead);
  });
  cache_.read(source_, parts, ahead);
}

StoredChunk ChunkReader::find(Index chunk) const {
  const auto stored = index_->find(chunk);
  if (!stored) throw Failure("a chunk is missing from its index");
  if (chunking_.filters.empty() && stored->bytes != chunking_.bytes)
    throw Failure(fmt::format("a chunk holds {} bytes instead of {}", stored->bytes, chunking_.bytes));
  return *stored;
}

void ChunkReader::read_in_place(Index chunk, const StridedCopy& block) const {
  block.read_from(*file_, find(chunk).address + array_.member_offset);
}

// No other tile needs this chunk, so it bypasses the cache.
void ChunkReader::read_whole(Index chunk, const StridedCopy& block) const {
  thread_local Workspace workspace;
  if (block.axes.empty()) return decode(chunk, workspace, block.to);
  thread_local std::vector<std::byte> decoded(small_chunk_bytes);
  decode(chunk, workspace, decoded.data());
  block.copy_from(decoded.data());
}

// Gives the whole chunk: at `to`, or if that is null in the workspace.
const std::byte* ChunkReader::fetch(Index chunk, Workspace& workspace, std::byte* to) const {
  if (decoder_) {
    if (to == nullptr) to = workspace.next(chunking_.bytes).data();
    decoder_(chunking_.grid.box_of(chunk), to);
    return to;
  }
  StoredChunk stored = find(chunk);
  if (chunking_.filters.empty() && to != nullptr) {
    file_->read(to, stored.bytes, stored.address);
    return to;
  }
  const auto raw = workspace.next(stored.bytes);
  file_->read(raw.data(), stored.bytes, stored.address);
  if (!array_.filters_edges && grid_.box_of(chunk).count != grid_.shape) stored.mask = ~0U;
  return h5::decode(chunking_.filters, stored.mask, raw, chunking_.bytes, workspace, to);
}

void ChunkReader::decode(Index chunk, Workspace& workspace, std::byte* to) const {
  const bool is_member = source_.bytes != chunking_.bytes;
  try {
    const std::byte* decoded = fetch(chunk, workspace, is_member ? nullptr : to);
    if (!is_member) return;
    const Index elements = source_.bytes / member_bytes_;
    StridedCopy{array_.member_offset, to, member_bytes_, {{elements, chunking_.bytes / elements, member_bytes_}}}
        .copy_from(decoded);
  } catch (const Failure& cause) {
    const Shape start = chunking_.grid.box_of(chunk).start;
    throw Failure(fmt::format("the chunk at [{}] is bad: {}", fmt::join(start, ", "), cause.what()));
  }
}

}  // namespace shardrun::h5

std::function<void(const shardrun::Region&, void*)> shardrun::ChunkedArray::reader(std::shared_ptr<const File> holder,
                                                                                   ChunkCache& cache) const {
  auto index = std::make_unique<const h5::ChunkIndex>(listed);
  const auto chunks = std::make_shared<const h5::ChunkReader>(*this, std::move(holder), std::move(index), cache);
  return [this, chunks](const Region& region, void* to) {
    naming_failures(name, [&] { chunks->read(region, static_cast<std::byte*>(to)); });
    if (is_swapped) swap_bytes(to, region.size(), type);
  };
}
