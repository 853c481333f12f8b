#include "formats/hdf5/chunk_reader.hpp"

#include <fmt/ranges.h>

#include "storage/plain_array.hpp"

namespace shardrun::h5 {
namespace {

// Reading this much of an uncompressed chunk repays a system call.
constexpr Index least_part_bytes = Index{8} << 10;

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
  gather_.decodes_ahead = false;
}

ChunkReader::ChunkReader(ChunkedArray array, std::shared_ptr<const File> holder,
                         std::unique_ptr<const ChunkIndex> index, ChunkCache& cache)
    : array_(std::move(array)),
      cache_(cache),
      file_(std::move(holder)),
      index_(std::move(index)),
      member_bytes_(array_.values * size_of(array_.type)) {
  const ChunkGrid& grid = chunking_.grid;
  const Index elements = count_of(grid.shape);
  reads_in_place_ = index_ && chunking_.filters.empty() && has_long_parts(grid, chunking_.bytes, least_part_bytes);
  // The cache has only our member of each record, unless others are read too and would decode the chunk again.
  const Index shared_bytes = shared_record_bytes(cache, array_.table, count_of(grid.extent));
  const bool shares_records = shared_bytes > 0;
  const Index element_bytes = reads_in_place_ || shares_records ? chunking_.bytes / elements : member_bytes_;
  const Index wanted_bytes = std::max(shared_bytes, member_bytes_);
  gather_ = {.grid = grid.of_values(array_.values),
             .value_bytes = size_of(array_.type),
             .element_bytes = element_bytes,
             .member_offset = shares_records ? array_.member_offset : 0,
             .source = {.name = shares_records ? array_.table : array_.name,
                        .count = grid.count(),
                        .per_layer = grid.per_layer(),
                        .bytes = elements * element_bytes,
                        .stage_bytes = chunking_.bytes,
                        .useful_bytes = [&grid, wanted_bytes](
                                            Index chunk) { return count_of(grid.box_of(chunk).count) * wanted_bytes; },
                        .decode = std::bind_front(&ChunkReader::decode, this)},
             .copy_directly = std::bind_front(&ChunkReader::copy_directly, this)};
}

bool ChunkReader::copy_directly(Index chunk, const StridedCopy& block) const {
  if (index_ && !index_->is_written(chunk)) {
    // A block that starts within an element also ends within it.
    const Index within = block.from % gather_.element_bytes % std::ssize(array_.fill);
    block.fill_with(array_.fill.data() + within, std::min(block.run, std::ssize(array_.fill) - within));
    return true;
  }
  if (reads_in_place_) block.read_from(*file_, find(chunk).address + array_.member_offset);
  return reads_in_place_;
}

StoredChunk ChunkReader::find(Index chunk) const {
  const auto stored = index_->find(chunk);
  if (!stored) throw Failure("a chunk is missing from its index");
  if (chunking_.filters.empty() && stored->bytes != chunking_.bytes)
    throw Failure(fmt::format("a chunk holds {} bytes instead of {}", stored->bytes, chunking_.bytes));
  return *stored;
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
  if (!array_.filters_edges && chunking_.grid.box_of(chunk).count != chunking_.grid.shape) stored.mask = ~0U;
  return h5::decode(chunking_.filters, stored.mask, raw, chunking_.bytes, workspace, to);
}

void ChunkReader::decode(Index chunk, Workspace& workspace, std::byte* to) const {
  const bool is_member = gather_.source.bytes != chunking_.bytes;
  try {
    const std::byte* decoded = fetch(chunk, workspace, is_member ? nullptr : to);
    if (!is_member) return;
    const Index elements = gather_.source.bytes / member_bytes_;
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
