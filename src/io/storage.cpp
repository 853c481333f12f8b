#include "io/storage.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <optional>
#include <ranges>
#include <set>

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

// In the name of a virtual source, %% is a percent sign. Nothing if the name is a pattern, with %b for a number.
std::optional<std::string> unescaped(std::string name) {
  for (auto at = name.find('%'); at != std::string::npos; at = name.find('%', at + 1)) {
    if (name[at + 1] != '%') return {};
    name.erase(at, 1);
  }
  return name;
}

// Searches where the library does.
fs::path resolve_source(const fs::path& name, const fs::path& holder) {
  if (name == ".") return holder;
  const fs::path relative = name.is_absolute() ? name.filename() : name;
  std::vector<fs::path> places;
  if (name.is_absolute()) places.push_back(name);
  if (const char* prefixes = std::getenv("HDF5_VDS_PREFIX")) {
    for (const auto prefix : std::views::split(std::string_view(prefixes), ':'))
      places.push_back(fs::path(prefix.begin(), prefix.end()) / relative);
  }
  places.insert(places.end(),
                {holder.parent_path() / relative, relative, fs::weakly_canonical(holder).parent_path() / relative});
  const auto found = std::ranges::find_if(places, [](const fs::path& place) { return fs::exists(place); });
  if (found == places.end()) throw Failure(fmt::format("its virtual source {} is absent", name.string()));
  return *found;
}

Chunking chunking_of(hid_t dataset, hid_t creation) {
  const Shape extent = shape_of(Handle(H5Dget_space(dataset)));
  std::vector<hsize_t> shape(extent.size());
  check(H5Pget_chunk(creation, static_cast<int>(shape.size()), shape.data()));
  Chunking chunks{{shape.begin(), shape.end()}};
  chunks.bytes = count_of(chunks.shape) * static_cast<Index>(H5Tget_size(Handle(H5Dget_type(dataset))));
  for (Index axis = std::ssize(extent) - 1, stride = 1; axis > 0; stride *= extent[axis--]) {
    chunks.per_layer *= ceil_div(extent[axis], chunks.shape[axis]);
    chunks.span += (std::min(extent[axis], chunks.shape[axis]) - 1) * stride;
  }
  chunks.count = chunks.per_layer * ceil_div(rows_of(extent), rows_of(chunks.shape));
  return chunks;
}

class Walk : public Storage {
 public:
  void visit(hid_t dataset, int depth) {
    const std::string holder = holder_of(dataset);
    files.push_back(holder);
    const Handle creation(H5Dget_create_plist(dataset));
    visit_raw_files(dataset, creation);
    if (H5Pget_layout(creation) == H5D_CHUNKED) chunked.push_back(chunking_of(dataset, creation));
    if (H5Pget_layout(creation) != H5D_VIRTUAL) return;
    if (depth > 16) throw Failure("its virtual sources refer to each other in a circle");
    std::size_t count = 0;
    check(H5Pget_virtual_count(creation, &count));
    for (std::size_t i = 0; i < count; ++i) {
      const auto file =
          text_from([&](char* to, std::size_t size) { return H5Pget_virtual_filename(creation, i, to, size); });
      const auto path =
          text_from([&](char* to, std::size_t size) { return H5Pget_virtual_dsetname(creation, i, to, size); });
      // A numbered pattern ends at its first absent file by design.
      const auto plain_file = unescaped(file);
      const auto plain_path = unescaped(path);
      if (plain_file && plain_path) visit_source(resolve_source(*plain_file, holder), *plain_path, depth + 1);
    }
  }

 private:
  // The library reads zeros past the end of such a file.
  void visit_raw_files(hid_t dataset, hid_t creation) {
    hsize_t left =
        H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset))) * H5Tget_size(Handle(H5Dget_type(dataset)));
    for (int i = 0; i < H5Pget_external_count(creation); ++i) {
      std::array<char, 4096> name{};
      off_t offset = 0;
      hsize_t bytes = 0;
      check(H5Pget_external(creation, i, name.size() - 1, name.data(), &offset, &bytes));
      bytes = std::min(bytes, left);
      left -= bytes;
      files.emplace_back(name.data());
      if (bytes == 0) continue;
      if (!fs::is_regular_file(name.data()))
        throw Failure(fmt::format("its external storage {} is absent", name.data()));
      if (fs::file_size(name.data()) < offset + bytes)
        throw Failure(fmt::format("its external storage {} ends before byte {}", name.data(), offset + bytes));
    }
  }

  void visit_source(const std::string& file, const std::string& path, int depth) {
    if (finished_.contains({file, path})) return;
    Handle source;
    try {
      source = Handle(H5Dopen2(Handle(H5Fopen(file.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)), path.c_str(), H5P_DEFAULT));
    } catch (const Failure& cause) {
      throw Failure(fmt::format("its virtual source {}:{} cannot be opened: {}", file, path, cause.what()));
    }
    files.push_back(file);
    visit(source, depth);
    finished_.insert({file, path});
  }

  std::set<std::pair<std::string, std::string>> finished_;
};

}  // namespace

std::string holder_of(hid_t dataset) {
  return text_from([&](char* to, std::size_t size) { return H5Fget_name(dataset, to, size); });
}

Storage storage_of(hid_t dataset) {
  Walk walk;
  walk.visit(dataset, 0);
  return {walk.files, walk.chunked};
}

}  // namespace shardrun::h5
