#include "io/dataset.hpp"

#include <fcntl.h>

#include "base/error.hpp"
#include "io/file.hpp"
#include "io/locate.hpp"
#include "io/storage.hpp"

namespace shardrun {
namespace {

using h5::check;
using h5::Handle;

struct Box {
  std::vector<hsize_t> start;
  std::vector<hsize_t> count;
  Index size = 1;
};

// The largest box that is a prefix of a row-major range.
Box first_box(const Shape& extent, Range range) {
  Box box{std::vector<hsize_t>(extent.size()), std::vector<hsize_t>(extent.size(), 1)};
  bool growing = true;
  Index rest = range.begin;
  for (auto axis = std::ssize(extent) - 1; axis >= 0; --axis) {
    const Index start = rest % extent[axis];
    const Index count = growing ? std::min(extent[axis] - start, range.size() / box.size) : 1;
    rest /= extent[axis];
    growing = growing && count == extent[axis];
    box.start[axis] = start;
    box.count[axis] = count;
    box.size *= count;
  }
  return box;
}

// The library takes several kilobytes for each chunk that one read touches, so a box is halved until it touches few.
template <class Visit>
void for_each_part(Box box, const Shape& chunk, const Visit& visit) {
  constexpr Index most_chunks = 128;
  Shape touched(chunk.size());
  for (std::size_t axis = 0; axis < chunk.size(); ++axis)
    touched[axis] = ceil_div(static_cast<Index>(box.count[axis]), chunk[axis]);
  if (count_of(touched) <= most_chunks) return visit(box);
  const auto axis = std::ranges::max_element(touched) - touched.begin();
  const hsize_t whole = std::exchange(box.count[axis], touched[axis] / 2 * chunk[axis]);
  for_each_part(box, chunk, visit);
  box.start[axis] += box.count[axis];
  box.count[axis] = whole - box.count[axis];
  for_each_part(box, chunk, visit);
}

// `origin` is where the space starts, if not at zero.
void select_box(hid_t space, Box box, const std::vector<hsize_t>& origin = {}) {
  if (box.start.empty()) return;
  for (std::size_t axis = 0; axis < origin.size(); ++axis) box.start[axis] -= origin[axis];
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, box.start.data(), nullptr, box.count.data(), nullptr));
}

}  // namespace

struct Dataset::State {
  h5::Located located;
  Handle dataset;
  std::vector<std::string> files;
  Shape extent;  // of the data space, without an array type's axes
  Shape shape;
  File direct;  // open if the numbers lie in the file as one plain array
  std::optional<PlainArray> plain;
  Index cache_limit = 0;
  std::vector<h5::Chunking> chunked;
  Shape finest_chunk;  // along each axis
  Index widest_span = 0;
  bool keeps_all = false;

  void open() {
    dataset = Handle(H5Dopen2(located.file, located.path.c_str(), H5P_DEFAULT));
    shape = extent = h5::shape_of(Handle(H5Dget_space(dataset)));
    shape.insert(shape.end(), located.element.trailing_axes.begin(), located.element.trailing_axes.end());
    long double claimed = 1;
    for (const Index length : shape)
      claimed *= length < 0 ? infinity : static_cast<long double>(std::max<Index>(length, 1));
    if (claimed > max_elements) throw bad_input("{} claims more than 2^54 values", located.name());

    h5::Storage storage = h5::storage_of(dataset);
    files = std::move(storage.files);
    files.insert(files.begin(), located.file_name);
    chunked = std::move(storage.chunked);
    finest_chunk = extent;
    for (const h5::Chunking& chunks : chunked) {
      widest_span = std::max(widest_span, chunks.span);
      if (chunks.shape.size() == extent.size())
        std::ranges::transform(finest_chunk, chunks.shape, finest_chunk.begin(), std::ranges::min);
    }
    if (!chunked.empty()) reopen_with_cache(false);
    const Handle creation(H5Dget_create_plist(dataset));
    if (H5Pget_layout(creation) == H5D_CONTIGUOUS && H5Pget_external_count(creation) == 0) open_direct();
  }

  // Tiles of whole rows sweep them in order, so with two layers of chunks in the cache each is decoded once. Tiles of
  // some columns come back to the same chunks for the next columns, which calls for keeping them all.
  void reopen_with_cache(bool keep_all) {
    // The library gives each virtual source a cache of its own, and all of them one size.
    constexpr Index entry_bytes = 512;
    const Index share = cache_limit / std::ssize(chunked);
    Index slots = 1;
    Index bytes = 0;
    for (const h5::Chunking& chunks : chunked) {
      const Index wanted = keep_all ? chunks.count : 2 * chunks.per_layer;
      const Index kept =
          std::max<Index>(chunked.size() == 1 ? 1 : 0, std::min(wanted, share / (chunks.bytes + entry_bytes)));
      slots = std::max(slots, 16 * kept + 1);
      bytes = std::max(bytes, kept * chunks.bytes);
    }
    const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
    check(H5Pset_chunk_cache(access, slots, bytes, 0));
    dataset = {};  // a data set that is still open would keep its old cache
    dataset = Handle(H5Dopen2(located.file, located.path.c_str(), access));
    keeps_all = keep_all;
  }

  void fit_cache_to(const Region& region) {
    const auto held = h5::lock();
    if (!keeps_all && !region.is_one_run() && region.columns < widest_span * located.element.count())
      reopen_with_cache(true);
  }

  void open_direct() {
    // The offset of unallocated data is false if the file has a user block.
    H5D_space_status_t status{};
    check(H5Dget_space_status(dataset, &status));
    if (!located.element.is_stored_as_read || status != H5D_SPACE_STATUS_ALLOCATED) return;
    const std::string holder = h5::holder_of(dataset);
    plain = {holder, static_cast<Index>(check(H5Dget_offset(dataset))), located.element.type,
             located.element.is_swapped};
    direct = File(holder, O_RDONLY, holder);
  }

  void read_elements(Range elements, std::byte* to) const {
    const hid_t memory_type = located.element.memory_type;
    const Handle file_space(H5Dget_space(dataset));
    while (elements.size() > 0) {
      // Chunked reads are far slower if the two spaces differ in shape.
      const Box box = first_box(extent, elements);
      const Handle memory_space = h5::make_space({box.count.begin(), box.count.end()});
      for_each_part(box, finest_chunk, [&](const Box& part) {
        select_box(file_space, part);
        select_box(memory_space, part, box.start);
        check(H5Dread(dataset, memory_type, memory_space, file_space, H5P_DEFAULT, to));
      });
      to += box.size * static_cast<Index>(H5Tget_size(memory_type));
      elements.begin += box.size;
    }
  }

  void read_through_library(Range run, std::byte* to) const {
    const auto held = h5::lock();
    const h5::Element& element = located.element;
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
      } else if (const Index at = h5::narrow_extended(from, piece.size(), reinterpret_cast<double*>(place));
                 at != no_index) {
        throw bad_input("{}: float64 cannot hold the value at row {} exactly", located.name(),
                        (piece.begin + at) / columns_of(shape));
      }
    }
  }

  template <class Action>
  auto naming_failures(Action action) const {
    try {
      return action();
    } catch (const h5::Failure& cause) {
      throw bad_input("cannot read {}: {}", located.name(), cause.what());
    }
  }
};

Dataset::Dataset(const std::string& file, const std::string& path, ChunkCache& cache) {
  const auto held = h5::lock();
  state_ = std::make_unique<State>(h5::locate(file, path));
  state_->cache_limit = cache.limit();
  state_->naming_failures([&] { state_->open(); });
}

Dataset::Dataset(Dataset&&) noexcept = default;

Dataset::~Dataset() {
  const auto held = h5::lock();
  state_.reset();
}

const std::vector<std::string>& Dataset::files() const { return state_->files; }
std::string Dataset::name() const { return state_->located.name(); }
const Shape& Dataset::shape() const { return state_->shape; }
Type Dataset::type() const { return state_->located.element.type; }

std::string Dataset::path() const { return name().substr(state_->located.file_name.size() + 1); }
std::optional<PlainArray> Dataset::plain_array() const { return state_->plain; }

ChunkFacts Dataset::inspect_chunks() const {
  if (state_->chunked.empty() || state_->extent.empty()) return {};
  return {state_->finest_chunk.front(), state_->widest_span * state_->located.element.count()};
}

std::vector<long double> Dataset::number_attribute(const char* name) const {
  const auto held = h5::lock();
  return state_->naming_failures([&]() -> std::vector<long double> {
    if (check(H5Aexists(state_->dataset, name)) == 0) return {};
    const Handle attribute(H5Aopen(state_->dataset, name, H5P_DEFAULT));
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
  return state_->naming_failures([&]() -> std::string {
    if (check(H5Aexists(state_->dataset, name)) == 0) return {};
    const Handle attribute(H5Aopen(state_->dataset, name, H5P_DEFAULT));
    const Handle type(H5Aget_type(attribute));
    if (H5Tget_class(type) != H5T_STRING || count_of(h5::shape_of(Handle(H5Aget_space(attribute)))) != 1) return {};
    if (H5Tis_variable_str(type) == 0) {
      std::vector<char> text(H5Tget_size(type) + 1);
      check(H5Aread(attribute, type, text.data()));
      return text.data();
    }
    char* text = nullptr;
    check(H5Aread(attribute, type, static_cast<void*>(&text)));
    const std::unique_ptr<char, herr_t (*)(void*)> owned(text, H5free_memory);
    return text == nullptr ? "" : text;
  });
}

bool Dataset::has_sibling(const char* name) const {
  const auto held = h5::lock();
  return H5Lexists(state_->located.file, name, H5P_DEFAULT) > 0;
}

void Dataset::read(const Region& region, void* to) const {
  if (state_->plain) return state_->plain->read(state_->direct, region, to);
  const Index bytes = size_of(type());
  if (!state_->chunked.empty()) state_->naming_failures([&] { state_->fit_cache_to(region); });
  region.for_each_run([&](Range run, Index offset) {
    std::byte* place = static_cast<std::byte*>(to) + offset * bytes;
    state_->naming_failures([&] { state_->read_through_library(run, place); });
  });
  if (state_->located.element.is_swapped) swap_bytes(to, region.size(), type());
}

}  // namespace shardrun
