#include "formats/zarr/zarr_format.hpp"

#include <deque>
#include <set>

#include "formats/cf_attributes.hpp"
#include "formats/lookup.hpp"
#include "formats/zarr/node.hpp"
#include "formats/zarr/reader.hpp"

namespace shardrun::zarr {
namespace {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

// Notes the state of the array's chunk files, and counts the chunks that they lack.
void survey_chunks(const fs::path& folder, const Layout& layout, StoredArray& array) {
  Index written = 0;
  array.files.push_back(InputFile::of_folder(folder, [&](const std::string& key) {
    const Index file = file_with_key(layout, key);
    if (file == no_index) return;
    written += layout.sharding ? ShardIndex(layout, *open_regular_file(folder / key)).count_written(layout, file) : 1;
  }));
  const ChunkGrid& grid = layout.chunks;
  array.chunks = {.rows = std::min(rows_of(grid.shape), rows_of(grid.extent)),
                  .span = grid.span(),
                  .unwritten = grid.count() - written};
}

class Store final : public Container {
 public:
  explicit Store(std::string name) : name_(std::move(name)) {}

  std::vector<Listed> list() const override {
    std::vector<Listed> all;
    std::set<fs::path> seen;
    search(name_, "", seen, all);
    return all;
  }

  DescribedArray describe(const ArrayRequest& request, ChunkCache& cache) const override {
    const std::deque<Node> nodes = nodes_along(request.path);
    if (!nodes.empty() && nodes.front().array()) return describe(request.path.empty() ? "/" : request.path, nodes);
    Offer offer{.file = name_};
    // The other arrays of a store that is skipped do not matter.
    if (!request.may_be_absent || request.path.empty() || !nodes.empty()) {
      for (const Listed& listed : list()) offer.paths.push_back(listed.path);
    }
    if (!nodes.empty() && !request.path.empty())
      throw bad_input("{} has no data set {} (it is a group); {}", name_, request.path, offer.text());
    const auto only = offer.resolve(request);
    return only ? describe({.path = *only}, cache) : DescribedArray::skipped(name_, request.path, {root()});
  }

  // The node at the path, and then the groups around it. Empty if there is none.
  std::deque<Node> nodes_along(const fs::path& path) const {
    std::deque<Node> nodes;
    fs::path folder = name_;
    nodes.emplace_front(folder);
    for (const fs::path& name : path.relative_path()) {
      if (name.empty()) continue;
      folder /= name;
      if (name == "." || name == ".." || nodes.front().array() || !is_folder(folder)) return {};
      nodes.emplace_front(folder);
    }
    return nodes;
  }

 private:
  // It stands for the store as a whole, in which no output may lie.
  InputFile root() const {
    InputFile folder = InputFile::absent(name_);
    folder.is_folder = true;
    return folder;
  }

  // `seen` stops the search where links lead in a circle.
  static void search(const fs::path& folder, const std::string& path, std::set<fs::path>& seen,
                     std::vector<Listed>& all) {
    Listed entry{.path = path.empty() ? "/" : path};
    std::set<fs::path> members;
    try {
      if (const Node node(folder); node.array()) {
        const ArrayMetadata& array = *node.array();
        if (!array.element.is_numeric) return;
        return all.push_back({.path = entry.path,
                              .shape = array.shape,
                              .type_name = array.element.name,
                              .layout = "chunked",
                              .chunk_shape = array.chunk_shape,
                              .filters = array.codec_names});
      }
      if (!seen.insert(fs::canonical(folder)).second) return;
      for (const fs::path& member : fs::directory_iterator(folder)) {
        if (!member.filename().string().starts_with('.') && is_folder(member)) members.insert(member);
      }
    } catch (const fs::filesystem_error& error) {
      throw bad_input("cannot read the folder {}: {}", folder.string(), error.code().message());
    } catch (const Error&) {
      if (path.empty()) throw;
      return all.push_back(std::move(entry));  // describing it tells what is wrong
    }
    for (const fs::path& member : members) search(member, path + '/' + member.filename().string(), seen, all);
  }

  DescribedArray describe(const std::string& path, const std::deque<Node>& nodes) const {
    const Node& node = nodes.front();
    const ArrayMetadata& metadata = *node.array();
    StoredArray array{.format = std::string(zarr_format().name()),
                      .file = name_,
                      .path = path,
                      .files = {root()},
                      .shape = metadata.shape,
                      .type = metadata.layout.type,
                      .details = to_bytes(metadata.layout)};
    if (!metadata.refusal.empty()) throw bad_input("{} {}", array.name(), metadata.refusal);
    std::vector<const AttributeReader*> groups;
    for (const Node& one : nodes) {
      array.files.insert(array.files.end(), one.files().begin(), one.files().end());
      if (&one != &node) groups.push_back(&one.attributes());
    }
    array.conventions = read_cf_attributes(array.name(), array.type, node.attributes(), groups, /*is_netcdf=*/false);
    if (array.type == Type::i64 && has_units_of_time(node.attributes())) declare_not_a_time(array.conventions);
    for (const std::string& name : node.dimension_names()) array.axes.push_back({.name = name});
    const fs::path folder = fs::path(node.files().front().name).parent_path();
    naming_failures(array.name(), [&] { survey_chunks(folder, metadata.layout, array); });
    return DescribedArray::of(std::move(array));
  }

  std::string name_;
};

class ZarrFormat final : public InputFormat {
 public:
  std::string_view name() const override { return "Zarr"; }

  std::unique_ptr<Container> open(const Specimen& specimen) const override {
    if (specimen.file) return nullptr;
    const bool is_store =
        Node::has_metadata(specimen.name) || specimen.name.ends_with(".zarr") || specimen.name.ends_with(".zarr/");
    return is_store ? std::make_unique<Store>(specimen.name) : nullptr;
  }

  ArrayReader reader(const StoredArray& array, ChunkCache& cache) const override {
    return std::bind_front(&Reader::read, std::make_shared<const Reader>(array, cache));
  }

  // A coordinate is the array of the same group that is named after its only dimension.
  std::vector<StoredAxis> axes(const StoredArray& array, ChunkCache&) const override {
    std::vector<StoredAxis> axes = array.axes;
    for (StoredAxis& axis : axes) {
      const fs::path path = fs::path(array.path).parent_path() / axis.name;
      try {
        const std::deque<Node> nodes = axis.name.empty() ? std::deque<Node>() : Store(array.file).nodes_along(path);
        if (!nodes.empty() && nodes.front().dimension_names() == std::vector{axis.name} &&
            nodes.front().array()->element.type)
          axis.coordinate = path;
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the array can be read without a damaged coordinate
      }
    }
    return axes;
  }
};

}  // namespace
}  // namespace shardrun::zarr

const shardrun::InputFormat& shardrun::zarr_format() {
  static const zarr::ZarrFormat format;
  return format;
}
