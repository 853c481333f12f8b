#include "formats/hdf5/library_reader.hpp"

#include "core/error.hpp"

namespace shardrun::h5 {
namespace {

// A call costs as much as decoding some kilobytes, so small chunks are read together. The library takes several
// kilobytes of memory for each chunk that one call touches.
ChunkGrid grid_of_reads(const Chunking& chunking) {
  constexpr Index least_bytes = 16 << 10;
  constexpr Index most_chunks = 64;
  ChunkGrid grid = chunking.grid;
  Index chunks = 1;
  for (auto axis = std::ssize(grid.shape) - 1; axis >= 0; --axis) {
    for (; grid.along(axis) > 1 && chunks < most_chunks && chunks * chunking.bytes < least_bytes; chunks *= 2)
      grid.shape[axis] *= 2;
    grid.shape[axis] = std::clamp<Index>(grid.extent[axis], 1, grid.shape[axis]);
  }
  return grid;
}

}  // namespace

LibraryReader::LibraryReader(const Located& located, const std::optional<Chunking>& chunking, ChunkCache& cache)
    : located_(located),
      reads_records_(chunking && located.element.is_stored_as_read && !located.member.empty()),
      memory_type_(reads_records_ ? located.type : located.element.memory_type) {
  const Handle creation(H5Dget_create_plist(located.dataset));
  H5D_fill_time_t time{};
  check(H5Pget_fill_time(creation, &time));
  if (time == H5D_FILL_TIME_NEVER || !has_fill_value(creation)) fill_ = fill_value_of(creation, memory_type_);
  if (!chunking) return;

  lend_filters_to_library();
  const Element& element = located.element;
  const ChunkGrid grid = grid_of_reads(*chunking);
  const Index element_bytes =
      reads_records_ ? static_cast<Index>(H5Tget_size(located.type)) : element.count() * size_of(element.type);
  ChunkedArray array{.name = located.name(),
                     .table = reads_records_ ? located.file_name + ":" + located.path : "",
                     .chunking = {grid, count_of(grid.shape) * element_bytes},
                     .type = element.type,
                     .values = element.count(),
                     .member_offset = reads_records_ ? element.offset : 0};
  const auto decode = [this, shape = grid.shape](const Box& box, std::byte* to) { read_box(box, shape, to); };
  chunks_.emplace(std::move(array), decode, cache);
}

void LibraryReader::read(const Region& region, std::byte* to) const {
  if (chunks_) return chunks_->read(region, to);
  region.for_each_run([&](Range run, Index offset) { read_run(run, to + offset * size_of(located_.element.type)); });
}

void LibraryReader::read_run(Range run, std::byte* to) const {
  const Element& element = located_.element;
  const Index value_bytes = size_of(element.type);
  const auto read_elements = [&](Range elements, std::byte* place) {
    for_each_box(located_.extent, elements, [&](const Box& box, Index offset) {
      read_box(box, box.count, place + offset * element.count() * value_bytes);
    });
  };
  if (element.count() == 1 && !element.is_extended) return read_elements(run, to);
  // The library reads whole arrays, and extended floats need room to be checked.
  constexpr Index piece_values = 1 << 14;
  for (Index i = 0; i < run.pieces(piece_values); ++i) {
    const Range piece = run.piece(i, piece_values);
    const Range elements{piece.begin / element.count(), ceil_div(piece.end, element.count())};
    std::vector<std::byte> whole(elements.size() * element.count() * value_bytes);
    read_elements(elements, whole.data());
    std::copy_n(whole.data() + piece.begin % element.count() * value_bytes, piece.size() * value_bytes,
                to + (piece.begin - run.begin) * value_bytes);
  }
}

void LibraryReader::read_box(const Box& box, const Shape& shape, std::byte* to) const {
  const auto held = lock();
  const Element& element = located_.element;
  if (!element.is_extended) return read_in_memory_type(box, shape, to);
  std::vector<Uint128> extended(count_of(shape) * element.count());
  read_in_memory_type(box, shape, reinterpret_cast<std::byte*>(extended.data()));
  if (const Index at = narrow_extended(extended.data(), std::ssize(extended), reinterpret_cast<double*>(to));
      at != no_index) {
    throw bad_input("{}: float64 cannot hold the value at row {} exactly", located_.name(),
                    (box.start.empty() ? 0 : box.start.front()) + at / (columns_of(shape) * element.count()));
  }
}

void LibraryReader::read_in_memory_type(const Box& box, const Shape& shape, std::byte* to) const {
  if (!fill_.empty())
    StridedCopy{0, to, count_of(shape) * std::ssize(fill_)}.fill_with(fill_.data(), std::ssize(fill_));
  const Handle file_space(H5Dget_space(located_.dataset));
  const Handle memory_space = make_space(shape);
  select_box(file_space, box.start, box.count);
  select_box(memory_space, Shape(shape.size()), box.count);
  check(H5Dread(located_.dataset, memory_type_, memory_space, file_space, H5P_DEFAULT, to));
}

}  // namespace shardrun::h5
