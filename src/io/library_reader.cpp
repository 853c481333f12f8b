#include "io/library_reader.hpp"

#include "base/error.hpp"

namespace shardrun::h5 {
namespace {

// The library takes several kilobytes for each chunk that one read touches, so a box is halved until it touches few.
template <class Visit>
void for_each_part(Box box, const Shape& chunk, const Visit& visit) {
  constexpr Index most_chunks = 128;
  Shape touched(chunk.size());
  std::ranges::transform(box.count, chunk, touched.begin(), ceil_div);
  if (count_of(touched) <= most_chunks) return visit(box);
  const auto axis = std::ranges::max_element(touched) - touched.begin();
  const Index whole = std::exchange(box.count[axis], touched[axis] / 2 * chunk[axis]);
  for_each_part(box, chunk, visit);
  box.start[axis] += box.count[axis];
  box.count[axis] = whole - box.count[axis];
  for_each_part(box, chunk, visit);
}

// `origin` is where the space starts, if not at zero.
void select_box(hid_t space, Box box, const Shape& origin = {}) {
  if (box.start.empty()) return;
  for (std::size_t axis = 0; axis < origin.size(); ++axis) box.start[axis] -= origin[axis];
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, to_sizes(box.start).data(), nullptr, to_sizes(box.count).data(),
                            nullptr));
}

}  // namespace

LibraryReader::LibraryReader(Located& located, const Storage& storage, Index cache_limit)
    : located_(located),
      storage_(storage),
      cache_limit_(cache_limit),
      extent_(shape_of(Handle(H5Dget_space(located.dataset)))),
      finest_chunk_(extent_) {
  const Handle creation(H5Dget_create_plist(located.dataset));
  H5D_fill_time_t time{};
  check(H5Pget_fill_time(creation, &time));
  if (time == H5D_FILL_TIME_NEVER || !has_fill_value(creation)) fill_ = fill_value_of(creation, located.element);
  if (storage.chunked.empty()) return;
  for (const Chunking& chunks : storage.chunked) {
    if (chunks.grid.shape.size() == extent_.size())
      std::ranges::transform(finest_chunk_, chunks.grid.shape, finest_chunk_.begin(), std::ranges::min);
  }
  lend_filters_to_library();
  reopen_with_cache(false);
}

void LibraryReader::read(const Region& region, std::byte* to) {
  const auto held = lock();
  if (!keeps_all_ && !region.is_one_run() && region.columns < storage_.widest_span() * located_.element.count())
    reopen_with_cache(true);
  region.for_each_run([&](Range run, Index offset) { read_run(run, to + offset * size_of(located_.element.type)); });
}

// Tiles of whole rows sweep them in order, so with two layers of chunks in the cache each is decoded once. Tiles of
// some columns come back to the same chunks for the next columns, which calls for keeping them all.
void LibraryReader::reopen_with_cache(bool keep_all) {
  // The library gives each virtual source a cache of its own, and all of them one size.
  constexpr Index entry_bytes = 512;
  const Index share = cache_limit_ / std::ssize(storage_.chunked);
  const Index least = storage_.chunked.size() == 1 ? 1 : 0;
  Index slots = 1;
  Index bytes = 0;
  for (const Chunking& chunks : storage_.chunked) {
    const Index wanted = keep_all ? chunks.grid.count() : 2 * chunks.grid.per_layer();
    const Index kept = std::max(least, std::min(wanted, share / (chunks.bytes + entry_bytes)));
    slots = std::max(slots, 16 * kept + 1);
    bytes = std::max(bytes, kept * chunks.bytes);
  }
  const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  check(H5Pset_chunk_cache(access, slots, bytes, 0));
  located_.dataset = {};  // a data set that is still open would keep its old cache
  located_.dataset = Handle(H5Dopen2(located_.file, located_.path.c_str(), access));
  keeps_all_ = keep_all;
}

void LibraryReader::read_run(Range run, std::byte* to) const {
  const Element& element = located_.element;
  if (element.count() == 1 && !element.is_extended) return read_elements(run, to);
  // The library reads whole arrays, and extended floats need room to be checked.
  constexpr Index piece_values = 1 << 14;
  const Index value_bytes = element.is_extended ? 16 : size_of(element.type);
  for (Index i = 0; i < run.pieces(piece_values); ++i) {
    const Range piece = run.piece(i, piece_values);
    const Range elements{piece.begin / element.count(), ceil_div(piece.end, element.count())};
    std::vector<std::byte> whole(elements.size() * element.count() * value_bytes);
    read_elements(elements, whole.data());
    const std::byte* from = whole.data() + piece.begin % element.count() * value_bytes;
    std::byte* place = to + (piece.begin - run.begin) * size_of(element.type);
    if (!element.is_extended) {
      std::copy_n(from, piece.size() * value_bytes, place);
    } else if (const Index at = narrow_extended(from, piece.size(), reinterpret_cast<double*>(place)); at != no_index) {
      throw bad_input("{}: float64 cannot hold the value at row {} exactly", located_.name(),
                      (piece.begin + at) / (columns_of(extent_) * element.count()));
    }
  }
}

void LibraryReader::read_elements(Range elements, std::byte* to) const {
  const hid_t memory_type = located_.element.memory_type;
  const auto element_bytes = static_cast<Index>(H5Tget_size(memory_type));
  if (!fill_.empty()) Block{0, to, elements.size() * element_bytes}.fill_with(fill_.data(), element_bytes);
  const Handle file_space(H5Dget_space(located_.dataset));
  for_each_box(extent_, elements, [&](const Box& box, Index offset) {
    // Chunked reads are far slower if the two spaces differ in shape.
    const Handle memory_space = make_space(box.count);
    for_each_part(box, finest_chunk_, [&](const Box& part) {
      select_box(file_space, part);
      select_box(memory_space, part, box.start);
      check(H5Dread(located_.dataset, memory_type, memory_space, file_space, H5P_DEFAULT, to + offset * element_bytes));
    });
  });
}

}  // namespace shardrun::h5
