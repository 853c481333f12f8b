#include "io/storage.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <optional>
#include <utility>

#include "io/chunk_index.hpp"
#include "io/element.hpp"
#include "io/links.hpp"

namespace shardrun::h5 {
namespace {

namespace fs = std::filesystem;

// `get` fills a buffer and returns the text's length.
template <class Get>
std::string text_from(Get get) {
  std::string text(check(get(nullptr, 0)), '\0');
  check(get(text.data(), text.size() + 1));
  return text;
}

// In the name of a virtual source, %% is a percent sign and %b the number of a block.
std::string numbered(std::string name, Index block) {
  for (auto at = name.find('%'); at != std::string::npos; at = name.find('%', at + 1))
    name.replace(at, 2, name[at + 1] == 'b' ? std::to_string(block) : "%");
  return name;
}

// The last index of a selection along each axis. Empty unless it is made of hyperslabs.
std::vector<hsize_t> last_selected(hid_t selection) {
  if (H5Sget_select_type(selection) != H5S_SEL_HYPERSLABS) return {};
  std::vector<hsize_t> first(check(H5Sget_simple_extent_ndims(selection)));
  std::vector<hsize_t> last(first.size());
  check(H5Sget_select_bounds(selection, first.data(), last.data()));
  return last;
}

// The library would read on past the end of a source that is shorter than the part that is mapped.
void check_mapped_part(hid_t selection, const Shape& extent, const std::string& source) {
  const auto last = last_selected(selection);
  const auto is_within = [](hsize_t index, Index length) {
    return index == H5S_UNLIMITED || std::cmp_less(index, length);
  };
  if (!last.empty() && !std::ranges::equal(last, extent, is_within))
    throw Failure(fmt::format("its virtual source {} is smaller than the part that it maps", source));
}

// Nothing for a selection without an end.
std::optional<Index> selected_count(hid_t selection) {
  if (std::ranges::count(last_selected(selection), H5S_UNLIMITED) > 0) return {};
  return check(H5Sget_select_npoints(selection));
}

fs::path resolve_source(const fs::path& name, const fs::path& holder) {
  const auto found = name == "." ? holder : find_linked_file(name, holder, "HDF5_VDS_PREFIX");
  if (!found) throw Failure(fmt::format("its virtual source {} is absent", name.string()));
  return *found;
}

// In floating point, where nothing overflows.
long double claimed_count(const Shape& shape) {
  long double count = 1;
  for (const Index length : shape)
    count *= length < 0 ? infinity : static_cast<long double>(std::max<Index>(length, 1));
  return count;
}

// The library would read on, past the end of the values.
void check_sizes(hid_t dataset, StorageKind kind) {
  const Handle space(H5Dget_space(dataset));
  const Handle type(H5Dget_type(dataset));
  const Shape extent = shape_of(space);
  const auto element = element_of(type, "");
  if (claimed_count(extent) * claimed_count(element ? element->trailing_axes : Shape{}) > max_elements)
    throw Failure("it claims more than 2^54 values");
  if (!std::ranges::equal(extent, largest_shape_of(space), std::less_equal()))
    throw Failure("it claims a shape larger than its own maximum");
  if (kind != StorageKind::contiguous && kind != StorageKind::compact) return;
  const hsize_t stored = H5Dget_storage_size(dataset);
  if (stored == 0 && kind == StorageKind::contiguous) return;  // never written
  const Int128 needed = Int128{count_of(extent)} * (has_fixed_size(type) ? H5Tget_size(type) : 1);
  const haddr_t offset = kind == StorageKind::contiguous ? H5Dget_offset(dataset) : 0;
  if (needed > stored || needed + offset > holder_bytes(dataset))
    throw Failure(fmt::format("it claims {} bytes, which the file does not hold", needed));
}

void check_filters(hid_t dataset, const Filters& filters) {
  for (std::size_t i = 0; i < filters.size(); ++i) {
    if (is_available(filters[i])) continue;
    bool is_skipped = true;
    for_each_written_chunk(
        dataset, [&](const Shape&, const StoredChunk& chunk) { return is_skipped = (chunk.mask >> i & 1) != 0; });
    if (is_skipped) continue;
    throw Failure(fmt::format("{} needs the HDF5 filter {} ({}); install its plugin, or set HDF5_PLUGIN_PATH to it",
                              holder_of(dataset), filters[i].id, filters[i].name));
  }
}

class Walk : public Storage {
 public:
  std::function<void(hid_t, const Chunking&)> on_chunks;

  void visit(hid_t dataset, int depth) {
    const std::string holder = holder_of(dataset);
    files.push_back(holder);
    const Handle creation(H5Dget_create_plist(dataset));
    const StorageKind own_kind = storage_kind(creation);
    if (depth == 0) kind = own_kind;
    check_sizes(dataset, own_kind);
    if (own_kind == StorageKind::raw_files) visit_raw_files(dataset, creation, holder);
    if (own_kind == StorageKind::chunked) {
      chunked.push_back(chunking_of(dataset, creation));
      if (on_chunks) on_chunks(dataset, chunked.back());
    }
    if (own_kind != StorageKind::virtual_sources) return;
    if (depth > 16) throw Failure("its virtual sources refer to each other in a circle");
    std::size_t count = 0;
    check(H5Pget_virtual_count(creation, &count));
    Index unmapped = count_of(shape_of(Handle(H5Dget_space(dataset))));
    for (std::size_t i = 0; i < count; ++i) {
      visit_mapping(creation, i, holder, depth + 1);
      unmapped -= selected_count(Handle(H5Pget_virtual_vspace(creation, i))).value_or(unmapped);
    }
    has_gaps |= unmapped > 0;
  }

 private:
  void visit_mapping(hid_t creation, std::size_t number, const std::string& holder, int depth) {
    const auto file =
        text_from([&](char* to, std::size_t size) { return H5Pget_virtual_filename(creation, number, to, size); });
    const auto path =
        text_from([&](char* to, std::size_t size) { return H5Pget_virtual_dsetname(creation, number, to, size); });
    const Handle selection(H5Pget_virtual_srcspace(creation, number));
    const auto visit_block = [&](Index block) {
      const std::string found = resolve_source(numbered(file, block), holder);
      check_mapped_part(selection, visit_source(found, numbered(path, block), depth), found);
    };
    if (numbered(file + path, 0) == numbered(file + path, 1)) return visit_block(0);

    const auto exists = [&](Index block) {
      try {
        open_source(resolve_source(numbered(file, block), holder), numbered(path, block));
        return true;
      } catch (const Failure&) {
        return false;
      }
    };
    // A numbered series ends at its first absent source, which is an error only if the series goes on.
    for (Index block = 0; exists(block) || exists(block + 1); ++block) visit_block(block);
  }

  static Handle open_source(const std::string& file, const std::string& path) {
    try {
      return open_dataset(Handle(H5Fopen(file.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)), path);
    } catch (const Failure& cause) {
      throw Failure(fmt::format("its virtual source {}:{} cannot be opened: {}", file, path, cause.what()));
    }
  }

  // The library reads zeros past the end of such a file.
  void visit_raw_files(hid_t dataset, hid_t creation, const std::string& holder) {
    hsize_t left =
        H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset))) * H5Tget_size(Handle(H5Dget_type(dataset)));
    for (int i = 0; i < H5Pget_external_count(creation); ++i) {
      std::array<char, 4096> name{};
      off_t offset = 0;
      hsize_t bytes = 0;
      check(H5Pget_external(creation, i, name.size() - 1, name.data(), &offset, &bytes));
      bytes = std::min(bytes, left);
      left -= bytes;
      const std::string& path = files.emplace_back(raw_file_path(name.data(), holder));
      if (bytes == 0) continue;
      if (std::error_code ignored; !fs::is_regular_file(path, ignored))
        throw Failure(fmt::format("its external storage {} is absent", path));
      if (fs::file_size(path) < offset + bytes)
        throw Failure(fmt::format("its external storage {} ends before byte {}", path, offset + bytes));
    }
  }

  // Returns its extent.
  const Shape& visit_source(const std::string& file, const std::string& path, int depth) {
    if (const auto found = finished_.find({file, path}); found != finished_.end()) return found->second;
    const Handle source = open_source(file, path);
    files.push_back(file);
    visit(source, depth);
    return finished_[{file, path}] = shape_of(Handle(H5Dget_space(source)));
  }

  std::map<std::pair<std::string, std::string>, Shape> finished_;
};

}  // namespace

std::string holder_of(hid_t dataset) {
  return text_from([&](char* to, std::size_t size) { return H5Fget_name(dataset, to, size); });
}

Index holder_bytes(hid_t dataset) { return static_cast<Index>(fs::file_size(holder_of(dataset))); }

Chunking chunking_of(hid_t dataset, hid_t creation) {
  const Shape extent = shape_of(Handle(H5Dget_space(dataset)));
  std::vector<hsize_t> sizes(H5S_MAX_RANK);
  sizes.resize(std::min(H5S_MAX_RANK, check(H5Pget_chunk(creation, H5S_MAX_RANK, sizes.data()))));
  const Shape shape(sizes.begin(), sizes.end());
  const auto element_bytes = static_cast<Index>(H5Tget_size(Handle(H5Dget_type(dataset))));
  if (shape.empty() || shape.size() != extent.size() || claimed_count(shape) * element_bytes > max_elements ||
      count_of(shape) * element_bytes == 0) {
    throw Failure("it claims an impossible shape for its chunks");
  }
  return {{extent, shape}, count_of(shape) * element_bytes, filters_of(creation)};
}

StorageKind storage_kind(hid_t creation) {
  switch (check(H5Pget_layout(creation))) {
    case H5D_COMPACT: return StorageKind::compact;
    case H5D_CHUNKED: return StorageKind::chunked;
    case H5D_VIRTUAL: return StorageKind::virtual_sources;
    default: return H5Pget_external_count(creation) > 0 ? StorageKind::raw_files : StorageKind::contiguous;
  }
}

Index Storage::widest_span() const {
  Index span = 0;
  for (const Chunking& chunks : chunked) span = std::max(span, chunks.grid.span());
  return span;
}

Storage storage_of(hid_t dataset) {
  Walk walk;
  walk.visit(dataset, 0);
  return {walk.kind, walk.files, walk.chunked, walk.has_gaps};
}

Index check_chunks(hid_t dataset) {
  Index unwritten = 0;
  Walk walk;
  walk.on_chunks = [&](hid_t source, const Chunking& chunks) {
    check_filters(source, chunks.filters);
    const Index written = count_written_chunks(source);
    unwritten += std::max<Index>(0, chunks.grid.count() - written);
    // The library would copy a longer chunk past the end of its buffer.
    if (chunks.filters.empty() && has_fixed_size(Handle(H5Dget_type(source))) &&
        H5Dget_storage_size(source) != Int128{written} * chunks.bytes) {
      throw Failure(fmt::format("its chunks do not hold {} bytes each", chunks.bytes));
    }
  };
  walk.visit(dataset, 0);
  return unwritten;
}

}  // namespace shardrun::h5
