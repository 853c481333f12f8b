#include "io/dataset.hpp"

#include <atomic>

#include "base/error.hpp"
#include "io/chunk_reader.hpp"
#include "io/library_reader.hpp"

namespace shardrun {

using h5::check;
using h5::Handle;

struct Dataset::State {
  h5::Located located;
  ChunkCache& cache;
  h5::Storage storage;
  Shape shape;
  std::shared_ptr<const File> direct;  // open if the elements lie in the file as one array
  std::optional<PlainArray> plain;
  bool is_unwritten = false;  // contiguous, and counted as one chunk
  // If they are records, which make one unfiltered chunk.
  std::optional<ChunkGrid> records;
  Index record_bytes = 0;
  Index first_member = 0;
  // Otherwise the first read makes one of these.
  std::optional<h5::ChunkReader> chunk_reader;
  std::optional<h5::LibraryReader> library_reader;
  std::atomic<bool> has_reader = false;

  void open() {
    storage = h5::storage_of(located.dataset);
    storage.files.insert(storage.files.begin(), located.file_name);
    const Shape extent = shape = h5::shape_of(Handle(H5Dget_space(located.dataset)));
    if (count_of(shape) > max_elements / located.element.count()) throw h5::Failure("it claims more than 2^54 values");
    shape.insert(shape.end(), located.element.trailing_axes.begin(), located.element.trailing_axes.end());
    if (storage.kind == h5::StorageKind::contiguous && located.element.is_stored_as_read) open_direct(extent);
  }

  void open_direct(const Shape& extent) {
    // The offset of unallocated data is false if the file has a user block.
    H5D_space_status_t status{};
    check(H5Dget_space_status(located.dataset, &status));
    is_unwritten = status != H5D_SPACE_STATUS_ALLOCATED;
    if (is_unwritten) return;
    const std::string holder = h5::holder_of(located.dataset);
    const auto offset = static_cast<Index>(check(H5Dget_offset(located.dataset)));
    direct = File::shared(holder);
    if (located.member.empty()) {
      plain = {holder, offset, located.element.type, located.element.is_swapped};
      return;
    }
    records = ChunkGrid{extent, extent}.of_values(located.element.count());
    record_bytes = static_cast<Index>(H5Tget_size(Handle(H5Dget_type(located.dataset))));
    first_member = offset + located.element.offset;
  }

  bool has_decodable_chunks() const {
    return storage.kind == h5::StorageKind::chunked && located.element.is_stored_as_read &&
           h5::can_decode(storage.chunked.front().filters);
  }

  std::optional<ChunkedArray> list_chunks() const {
    if (!has_decodable_chunks() || count_of(shape) == 0 ||
        storage.chunked.front().grid.count() > h5::ChunkIndex::most_listed)
      return {};
    ChunkedArray array = h5::describe_chunks(located, storage.chunked.front());
    array.listed = h5::ChunkIndex(located.dataset, array.chunking.grid).list();
    return array;
  }

  void make_reader() {
    const auto held = h5::lock();
    if (has_reader) return;
    if (has_decodable_chunks()) {
      chunk_reader.emplace(h5::describe_chunks(located, storage.chunked.front()), located.dataset, cache);
    } else {
      library_reader.emplace(located, storage, cache.limit());
    }
    has_reader = true;
  }

  void read(const Region& region, std::byte* to) {
    if (records) {
      return records->for_each_block(region, to, size_of(located.element.type), record_bytes,
                                     [&](Index, const Block& block) { block.read_from(*direct, first_member); });
    }
    if (!has_reader) make_reader();
    chunk_reader ? chunk_reader->read(region, to) : library_reader->read(region, to);
  }

  template <class Action>
  auto naming_failures(Action action) const {
    return h5::naming_failures(located.name(), action);
  }
};

Dataset::Dataset(const std::string& file, const std::string& path, ChunkCache& cache) {
  const auto held = h5::lock();
  state_ = std::make_unique<State>(h5::locate(file, path), cache);
  state_->naming_failures([&] { state_->open(); });
}

Dataset::Dataset(Dataset&&) noexcept = default;

Dataset::~Dataset() {
  const auto held = h5::lock();
  state_.reset();
}

const std::vector<std::string>& Dataset::files() const { return state_->storage.files; }
std::string Dataset::name() const { return state_->located.name(); }
const Shape& Dataset::shape() const { return state_->shape; }
Type Dataset::type() const { return state_->located.element.type; }

std::string Dataset::path() const { return name().substr(state_->located.file_name.size() + 1); }
std::optional<PlainArray> Dataset::plain_array() const { return state_->plain; }

std::optional<ChunkedArray> Dataset::chunked_array() const {
  const auto held = h5::lock();
  return state_->naming_failures([&] { return state_->list_chunks(); });
}

ChunkFacts Dataset::inspect_chunks() const {
  const h5::Storage& storage = state_->storage;
  if (storage.chunked.empty())
    return {.unwritten = state_->is_unwritten && count_of(shape()) > 0 ? 1 : 0, .has_gaps = storage.has_gaps};
  ChunkFacts facts{.span = storage.widest_span() * state_->located.element.count(), .has_gaps = storage.has_gaps};
  for (const Chunking& chunks : storage.chunked)
    facts.rows = std::max(facts.rows, std::min(rows_of(chunks.grid.shape), rows_of(shape())));
  const auto held = h5::lock();
  facts.unwritten = state_->naming_failures([&] { return h5::check_chunks(state_->located.dataset); });
  return facts;
}

std::vector<long double> Dataset::number_attribute(const char* name) const {
  const auto held = h5::lock();
  return state_->naming_failures([&]() -> std::vector<long double> {
    if (check(H5Aexists(state_->located.dataset, name)) == 0) return {};
    const Handle attribute(H5Aopen(state_->located.dataset, name, H5P_DEFAULT));
    const H5T_class_t kind = H5Tget_class(Handle(H5Aget_type(attribute)));
    if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM) {
      throw bad_input("the attribute {} of {} is not a number; --raw ignores it", name, this->name());
    }
    std::vector<long double> values(count_of(h5::shape_of(Handle(H5Aget_space(attribute)))));
    if (!values.empty()) check(H5Aread(attribute, H5T_NATIVE_LDOUBLE, values.data()));
    return values;
  });
}

std::string Dataset::text_attribute(const char* name) const {
  const auto held = h5::lock();
  return state_->naming_failures([&] { return h5::text_attribute(state_->located.dataset, name); });
}

void Dataset::read(const Region& region, void* to) const {
  if (state_->plain) return state_->plain->read(*state_->direct, region, to);
  if (region.size() == 0) return;
  state_->naming_failures([&] { state_->read(region, static_cast<std::byte*>(to)); });
  if (state_->located.element.is_swapped) swap_bytes(to, region.size(), type());
}

}  // namespace shardrun
