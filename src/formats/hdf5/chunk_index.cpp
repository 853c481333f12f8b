#include "formats/hdf5/chunk_index.hpp"

#include <fmt/format.h>

#include "formats/hdf5/chunk_address.hpp"

namespace shardrun::h5 {
namespace {

constexpr bool lists_in_one_walk = H5_VERSION_GE(1, 14, 0);

// Bounds the memory of an open data set.
constexpr Index most_known = Index{1} << 16;
constexpr Index most_ahead = 2048;

// Some versions number the chunks wrongly if an axis other than the first can grow.
bool has_true_coordinates(hid_t dataset) {
  const Handle space(H5Dget_space(dataset));
  // The header calls this function internal, but every version from 1.10 on exports it, and no other tells.
  H5D_chunk_index_t kind{};
  check(H5Dget_chunk_index_type(dataset, &kind));
  return kind == H5D_CHUNK_IDX_BTREE || kind == H5D_CHUNK_IDX_BT2 ||
         std::ranges::equal(std::span<const Index>(shape_of(space)).subspan(1),
                            std::span<const Index>(largest_shape_of(space)).subspan(1));
}

// Before HDF5 1.14.4, the addresses of listed chunks omit the user block.
bool has_user_block(hid_t dataset) {
  hsize_t bytes = 0;
  check(H5Pget_userblock(Handle(H5Fget_create_plist(Handle(H5Iget_file_id(dataset)))), &bytes));
  return bytes > 0;
}

}  // namespace

Index count_written_chunks(hid_t dataset) {
  hsize_t count = 0;
  check(H5Dget_num_chunks(dataset, Handle(H5Dget_space(dataset)), &count));
  return static_cast<Index>(count);
}

void for_each_written_chunk(hid_t dataset, const std::function<bool(const Shape&, const StoredChunk&)>& visit) {
  const Handle space(H5Dget_space(dataset));
  const int rank = check(H5Sget_simple_extent_ndims(space));
  auto take = [&](const hsize_t* start, unsigned mask, haddr_t address, hsize_t bytes) {
    return visit({start, start + rank}, stored_chunk(bytes, address, mask));
  };
#if H5_VERSION_GE(1, 14, 0)
  const auto step = [](const hsize_t* start, unsigned mask, haddr_t address, hsize_t bytes, void* call) -> int {
    return (*static_cast<decltype(take)*>(call))(start, mask, address, bytes) ? H5_ITER_CONT : H5_ITER_STOP;
  };
  check(H5Dchunk_iter(dataset, H5P_DEFAULT, step, &take));
#else
  for (Index i = 0, count = count_written_chunks(dataset); i < count; ++i) {
    std::array<hsize_t, H5S_MAX_RANK + 1> start{};
    unsigned mask = 0;
    haddr_t address = 0;
    hsize_t bytes = 0;
    check(H5Dget_chunk_info(dataset, space, i, start.data(), &mask, &address, &bytes));
    if (!take(start.data(), mask, address, bytes)) return;
  }
#endif
}

ChunkIndex::ChunkIndex(hid_t dataset, ChunkGrid grid, Index file_bytes, std::optional<Index> written)
    : dataset_(dataset),
      grid_(std::move(grid)),
      file_bytes_(file_bytes),
      chunks_(grid_.count()),
      written_(written.value_or(-1)) {
  if (!written) return;
  // Before HDF5 1.14, listing takes quadratic time, and beats single lookups only if most chunks are unwritten.
  const bool lists_cheaply = written_ <= most_known && (lists_in_one_walk || written_ * written_ / 32 <= chunks_);
  knows_all_ = written_ == 0 || (lists_cheaply && has_true_coordinates(dataset) && !has_user_block(dataset));
  if (!knows_all_ || written_ == 0) return;
  bool is_sound = true;
  for_each_written_chunk(dataset, [&](const Shape& start, const StoredChunk& stored) {
    const Index chunk = grid_.chunk_at(start);
    return is_sound = chunk == no_index || known_.emplace(chunk, stored).second;
  });
  if (!is_sound) throw Failure("its index lists a chunk twice");
}

// list() has checked them against the size of the file.
ChunkIndex::ChunkIndex(const ChunkList& listed)
    : file_bytes_(no_index), chunks_(std::ssize(listed)), written_(0), knows_all_(true) {
  for (Index chunk = 0; chunk < chunks_; ++chunk) {
    if (listed[chunk]) known_.emplace(chunk, *listed[chunk]);
  }
  written_ = std::ssize(known_);
}

ChunkList ChunkIndex::list() const {
  ChunkList listed(chunks_);
  for (Index chunk = 0; chunk < chunks_; ++chunk) listed[chunk] = find(chunk);
  if (written_ == chunks_ && std::ranges::count(listed, false, [](const auto& one) { return one.has_value(); }) > 0) {
    throw Failure("a chunk is missing from its index");
  }
  return listed;
}

std::optional<StoredChunk> ChunkIndex::find(Index chunk) const {
  auto stored = recall(chunk);
  if (!knows_all_) credit_.fetch_add(2, std::memory_order_relaxed);
  if (!stored && !knows_all_) stored = ask_library(chunk);
  if (stored && stored->bytes + stored->address > file_bytes_)
    throw Failure(fmt::format("a chunk of {} bytes reaches beyond the end of the file", stored->bytes));
  return stored;
}

std::optional<StoredChunk> ChunkIndex::recall(Index chunk) const {
  const auto held = knows_all_ ? std::shared_lock<std::shared_mutex>() : std::shared_lock(mutex_);
  const auto known = known_.find(chunk);
  return known == known_.end() ? std::nullopt : std::optional(known->second);
}

// The next chunks are looked up too, so that threads seldom wait for the library.
std::optional<StoredChunk> ChunkIndex::ask_library(Index chunk) const {
  const auto library = lock();
  if (const auto known = recall(chunk)) return known;
  const auto stored = find_chunk(dataset_, grid_.box_of(chunk).start);
  if (!stored) return {};
  std::vector<std::pair<Index, StoredChunk>> found{{chunk, *stored}};
  const Index end = std::min(chunks_, chunk + std::min<Index>(credit_, most_ahead));
  try {
    for (Index next = chunk + 1; next < end && !recall(next); ++next) {
      const auto neighbour = find_chunk(dataset_, grid_.box_of(next).start);
      if (!neighbour) break;
      found.emplace_back(next, *neighbour);
    }
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): it is thrown again if that chunk is needed
  }
  credit_ -= std::ssize(found);
  const std::scoped_lock held(mutex_);
  if (std::ssize(known_) >= most_known) known_.clear();
  known_.insert(found.begin(), found.end());
  return stored;
}

}  // namespace shardrun::h5
