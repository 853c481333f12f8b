#include "formats/hdf5/dataset.hpp"

#include <atomic>

#include "formats/hdf5/chunk_address.hpp"
#include "formats/hdf5/hdf5_format.hpp"
#include "formats/hdf5/labels.hpp"
#include "formats/hdf5/library_reader.hpp"
#include "formats/hdf5/meaning.hpp"
#include "formats/hdf5/netcdf.hpp"

namespace shardrun {

using h5::check;

namespace {

// An index of fewer chunks is walked in a few milliseconds, and takes little of the library's memory.
constexpr Index many_chunks = 1 << 14;

}  // namespace

struct Dataset::State {
  h5::Located located;
  ChunkCache& cache;
  Shape shape;
  h5::Storage storage;
  std::optional<Index> offset;  // if the elements lie in the file as one array, and need no conversion
  bool is_unwritten = false;    // contiguous, and counted as one chunk
  std::optional<Index> written_chunks;
  std::optional<h5::Meaning> known_meaning;
  // The first read makes one of these.
  std::shared_ptr<const File> direct;
  Index record_bytes = 0;  // for that file
  std::optional<h5::ChunkReader> chunk_reader;
  std::optional<h5::LibraryReader> library_reader;
  std::atomic<bool> has_reader = false;

  // `file` is a name or a root.
  static std::unique_ptr<State> open(const auto& file, const std::string& path, bool may_be_absent, ChunkCache& cache) {
    const auto held = h5::lock();
    auto located = h5::locate(file, path, may_be_absent);
    if (!located) return {};
    auto state = std::make_unique<State>(std::move(*located), cache);
    naming_failures(state->located.name(), [&] { state->find_storage(); });
    return state;
  }

  void find_storage() {
    shape = located.extent;
    shape.insert(shape.end(), located.element.trailing_axes.begin(), located.element.trailing_axes.end());
    if (claimed_count(shape) > max_elements) throw Failure("it claims more than 2^54 values");
    if (located.virtual_header) return;
    storage = h5::storage_of(located);
    if (storage.chunking && storage.chunking->grid.count() > many_chunks) located.holder().shrink_metadata_cache();
    if (storage.kind != h5::StorageKind::contiguous) return;
    // The offset of unallocated data is false if the file has a user block.
    H5D_space_status_t status{};
    check(H5Dget_space_status(located.dataset, &status));
    is_unwritten = status != H5D_SPACE_STATUS_ALLOCATED;
    if (!is_unwritten && located.element.is_stored_as_read) offset = check(H5Dget_offset(located.dataset));
  }

  const h5::Meaning& meaning() {
    if (!known_meaning) known_meaning = h5::meaning_of(located);
    return *known_meaning;
  }

  bool has_decodable_chunks() const {
    return storage.chunking && located.element.is_stored_as_read && h5::can_decode(storage.chunking->filters) &&
           h5::can_find_chunks();
  }

  std::unique_ptr<const h5::ChunkIndex> make_index() const {
    return std::make_unique<const h5::ChunkIndex>(located.dataset, storage.chunking->grid,
                                                  located.holder().identity().bytes, written_chunks);
  }

  void describe_chunks(const Inspection& inspection, StoredArray& array) {
    const Chunking& chunking = *storage.chunking;
    const ChunkGrid& grid = chunking.grid;
    array.chunks.rows = std::min(rows_of(grid.shape), rows_of(shape));
    array.chunks.span = grid.span() * located.element.count();
    array.chunks.shape = grid.shape;
    array.chunks.shape.insert(array.chunks.shape.end(), shape.begin() + std::ssize(grid.shape), shape.end());
    h5::check_filters(located, chunking.filters);
    // Looking up a chunk costs as much as walking past this many.
    constexpr Index steps_a_lookup = 64;
    const bool needs_sizes_checked = chunking.filters.empty() && !has_decodable_chunks();
    array.chunks.is_uncounted = grid.count() > many_chunks && !needs_sizes_checked && h5::can_find_chunks() &&
                                inspection.most_rows / rows_of(grid.shape) < grid.along(0) / steps_a_lookup;
    if (array.chunks.is_uncounted) return;
    written_chunks = h5::count_written_chunks(located.dataset);
    array.chunks.unwritten = std::max<Index>(0, grid.count() - *written_chunks);
    h5::check_chunk_sizes(located, chunking, *written_chunks);
    if (!has_decodable_chunks() || count_of(shape) == 0 ||
        grid.count() > std::min(inspection.most_listed_chunks, h5::ChunkIndex::most_listed))
      return;
    array.chunked = h5::describe_chunks(located, chunking);
    array.chunked->listed = make_index()->list();
  }

  StoredArray describe(const Inspection& inspection) {
    const h5::Element& element = located.element;
    StoredArray array{.format = std::string(hdf5_format().name()),
                      .file = located.file_name,
                      .path = located.name().substr(located.file_name.size() + 1),
                      .files = located.place.files,
                      .holder = std::ssize(located.place.files) - 1,
                      .object = fmt::format("{}#{}", located.place.address, located.member),
                      .shape = shape,
                      .element_axes = std::ssize(element.trailing_axes),
                      .type = element.type,
                      .conventions = meaning().conventions};
    array.files.insert(array.files.end(), storage.raw_files.begin(), storage.raw_files.end());
    if (located.virtual_header) array.layout = h5::read_virtual_layout(located);
    if (storage.chunking) describe_chunks(inspection, array);
    if (offset && located.member.empty()) array.plain = {*offset, element.type, element.is_swapped};
    if (is_unwritten && count_of(shape) > 0) array.chunks.unwritten = 1;
    return array;
  }

  void make_reader() {
    const auto held = h5::lock();
    if (has_reader) return;
    if (offset) {
      direct = located.holder().identity().open();
      record_bytes = static_cast<Index>(H5Tget_size(located.type));
    } else if (has_decodable_chunks()) {
      chunk_reader.emplace(h5::describe_chunks(located, *storage.chunking), located.holder().identity().open(),
                           make_index(), cache);
    } else {
      library_reader.emplace(located, storage.chunking, cache);
    }
    has_reader = true;
  }

  void read(const Region& region, std::byte* to) {
    if (!has_reader) make_reader();
    if (!direct) return chunk_reader ? chunk_reader->read(region, to) : library_reader->read(region, to);
    // Contiguous records make one unfiltered chunk.
    const h5::Element& element = located.element;
    ChunkGrid{located.extent, located.extent}
        .of_values(element.count())
        .for_each_block(region, to, size_of(element.type), record_bytes,
                        [&](Index, const StridedCopy& block) { block.read_from(*direct, *offset + element.offset); });
  }

  template <class Action>
  auto in_library(Action action) const {
    const auto held = h5::lock();
    return naming_failures(located.name(), action);
  }
};

Dataset::Dataset(std::unique_ptr<State> state) : state_(std::move(state)) {}

Dataset::Dataset(const std::string& file, const std::string& path, ChunkCache& cache)
    : state_(State::open(file, path, false, cache)) {}

Dataset::Dataset(const StoredArray& described, ChunkCache& cache) : Dataset(described.file, described.path, cache) {
  const auto& chunking = state_->storage.chunking;
  if (chunking && !described.chunks.is_uncounted)
    state_->written_chunks = chunking->grid.count() - described.chunks.unwritten;
}

std::optional<Dataset> Dataset::find(const h5::Place& root, const ArrayRequest& request, ChunkCache& cache) {
  auto state = State::open(root, request.path, request.may_be_absent, cache);
  return state ? std::optional(Dataset(std::move(state))) : std::nullopt;
}

Dataset::Dataset(Dataset&&) noexcept = default;

Dataset::~Dataset() {
  const auto held = h5::lock();
  state_.reset();
}

const Shape& Dataset::shape() const { return state_->shape; }
Type Dataset::type() const { return state_->located.element.type; }

StoredArray Dataset::describe(const Inspection& inspection) const {
  return state_->in_library([&] { return state_->describe(inspection); });
}

Annotations Dataset::annotations() const {
  return state_->in_library([&] { return h5::annotations_of(state_->located, state_->meaning()); });
}

std::vector<StoredAxis> Dataset::axes() const {
  return state_->in_library([&] { return h5::axes_of(state_->located); });
}

std::vector<std::string> Dataset::labels(std::size_t number, const StoredAxis& axis) const {
  const h5::Located& located = state_->located;
  return state_->in_library([&] {
    if (!axis.coordinate.empty()) return h5::texts_at(located.place, axis.coordinate);
    return number == 1 && shape().size() == 2 ? h5::column_names_of(located) : std::vector<std::string>();
  });
}

Index Dataset::count_unwritten_chunks(Range rows) const {
  if (!state_->storage.chunking || rows.size() == 0) return 0;
  const ChunkGrid& grid = state_->storage.chunking->grid;
  const Index height = rows_of(grid.shape);
  const Index end = std::min(ceil_div(rows.end, height) * grid.per_layer(), grid.count());
  return state_->in_library([&] {
    Index unwritten = 0;
    for (Index chunk = rows.begin / height * grid.per_layer(); chunk < end; ++chunk)
      unwritten += h5::find_chunk(state_->located.dataset, grid.box_of(chunk).start) ? 0 : 1;
    return unwritten;
  });
}

void Dataset::read(const Region& region, void* to) const {
  if (region.size() == 0) return;
  naming_failures(state_->located.name(), [&] { state_->read(region, static_cast<std::byte*>(to)); });
  if (state_->located.element.is_swapped) swap_bytes(to, region.size(), type());
}

}  // namespace shardrun
