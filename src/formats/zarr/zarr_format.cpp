#include "formats/zarr/zarr_format.hpp"

#include <boost/locale/encoding_utf.hpp>
#include <map>
#include <set>

#include "formats/anndata.hpp"
#include "formats/cf_attributes.hpp"
#include "formats/lookup.hpp"
#include "formats/zarr/node.hpp"
#include "formats/zarr/reader.hpp"
#include "formats/zarr/texts.hpp"

namespace shardrun::zarr {
namespace {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

// The folders in a group, which are its arrays and groups.
std::set<std::string> members_of(const fs::path& group) {
  std::set<std::string> names;
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator(group)) {
      std::error_code absent;
      const bool is_member = is_folder(entry) || (entry.is_symlink() && !entry.exists(absent));
      if (std::string name = entry.path().filename(); is_member && !name.starts_with('.'))
        names.insert(std::move(name));
    }
  } catch (const fs::filesystem_error& error) {
    throw bad_input("cannot read the folder {}: {}", group.string(), error.code().message());
  }
  return names;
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
                  .unwritten = grid.count() - written,
                  .shape = array.shape.empty() ? Shape{} : grid.shape};
}

using Nodes = std::vector<std::shared_ptr<const Node>>;

class Store final : public Container {
 public:
  explicit Store(std::string name) : name_(std::move(name)) {}

  std::vector<Listed> list() const override {
    std::vector<Listed> all;
    std::set<fs::path> seen;
    search(name_, "", seen, all);
    return all;
  }

  std::vector<std::string> names_in(const std::string& group) const override {
    const Nodes nodes = nodes_along(group);
    if (nodes.empty() || nodes.front()->array()) return {};
    const std::set<std::string> names = members_of(name_ + group);
    return {names.begin(), names.end()};
  }

  DescribedArray describe(const ArrayRequest& request, ChunkCache& cache) const override {
    const Nodes nodes = nodes_along(request.path);
    if (!nodes.empty() && nodes.front()->array()) {
      auto array = DescribedArray::of(describe(request.path.empty() ? "/" : request.path, nodes));
      if (nodes.size() > 1 && !request.raw) apply_anndata(nodes[1]->attributes(), array);
      return array;
    }
    if (!nodes.empty() && !request.path.empty()) {
      refuse_coded_group(name_ + ':' + request.path, nodes.front()->attributes(), /*has_sparse_parts=*/false);
      if (is_nullable(nodes.front()->attributes()))
        return describe({.path = fs::path(request.path) / "values", .raw = request.raw}, cache);
    }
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

  std::vector<StoredAxis> axes(const StoredArray& array, ChunkCache&) const override {
    std::vector<StoredAxis> axes = array.axes;
    for (StoredAxis& axis : axes) {
      const fs::path path = fs::path(array.path).parent_path() / axis.name;
      const Nodes nodes = nodes_of_coordinate(path);
      if (!nodes.empty() && nodes.front()->array()->element.type) axis.coordinate = path;
    }
    return axes;
  }

  std::vector<std::string> labels(const StoredArray& array, std::size_t, const StoredAxis& axis,
                                  ChunkCache& cache) const override {
    const fs::path path = fs::path(array.path).parent_path() / axis.name;
    const Nodes nodes = nodes_of_coordinate(path);
    if (nodes.empty()) return {};
    const ArrayMetadata& metadata = *nodes.front()->array();
    if (metadata.has_varying_labels) return read_varying_texts(describe_layout(path, nodes));
    if (!metadata.has_labels) return {};
    const Index width = metadata.element.characters;
    std::u32string all(metadata.shape.front() * width, 0);
    const StoredArray stored = describe_layout(path, nodes);
    if (!all.empty()) Reader(stored, cache).read(Region::flat({0, std::ssize(all)}), all.data());
    std::vector<std::string> texts;
    for (std::size_t first = 0; first < all.size(); first += width)
      texts.push_back(boost::locale::conv::utf_to_utf<char>(all.substr(first, width).c_str()));
    return texts;
  }

  // The node at the path, and then the groups around it. Empty if there is none.
  Nodes nodes_along(const fs::path& path) const {
    fs::path folder = name_;
    Nodes nodes{node_in(folder)};
    for (const fs::path& name : path.relative_path()) {
      if (name.empty()) continue;
      folder /= name;
      if (name == "." || name == ".." || nodes.front()->array() || !is_folder(folder)) return {};
      nodes.insert(nodes.begin(), node_in(folder));
    }
    return nodes;
  }

 private:
  // Groups are kept, since consolidated metadata makes that of a group as long as that of all its arrays.
  std::shared_ptr<const Node> node_in(const fs::path& folder) const {
    if (const auto kept = groups_.find(folder); kept != groups_.end()) return kept->second;
    auto node = std::make_shared<const Node>(folder);
    if (!node->array()) groups_.emplace(folder, node);
    return node;
  }

  // A coordinate is the array that is named after its only dimension. Empty if there is none.
  Nodes nodes_of_coordinate(const fs::path& path) const {
    try {
      Nodes nodes = path.has_filename() ? nodes_along(path) : Nodes();
      if (!nodes.empty() && nodes.front()->dimension_names() == std::vector{path.filename().string()}) return nodes;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the array can be read without a damaged coordinate
    }
    return {};
  }

  void apply_anndata(const AttributeReader& group, DescribedArray& array) const {
    fs::path path = fs::path(array.path).lexically_normal();
    if (!path.has_filename()) path = path.parent_path();
    Conventions& conventions = array.stored.conventions;
    if (path.filename() == "codes" && is_categorical(group))
      conventions.refusal = categorical_refusal(array.name(), "the codes");
    if (path.filename() == "data" && is_marked_sparse(group)) conventions.not_applied.emplace_back(sparse_indices);
    if (path.filename() != "values" || !is_nullable(group)) return;
    const Nodes nodes = nodes_along(path.replace_filename("mask"));
    if (nodes.empty() || !nodes.front()->array())
      throw bad_input("{} is nullable, but has no mask; --raw reads it without one", array.name());
    array.set_mask(describe(path, nodes));
  }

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
    std::set<std::string> members;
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
      members = members_of(folder);
    } catch (const fs::filesystem_error& error) {
      throw bad_input("cannot read the folder {}: {}", folder.string(), error.code().message());
    } catch (const Error&) {
      if (path.empty()) throw;
      return all.push_back(std::move(entry));  // describing it tells what is wrong
    }
    for (const std::string& member : members) {
      if (is_folder(folder / member)) search(folder / member, fmt::format("{}/{}", path, member), seen, all);
    }
  }

  StoredArray describe_layout(const std::string& path, const Nodes& nodes) const {
    const ArrayMetadata& metadata = *nodes.front()->array();
    StoredArray array{.format = std::string(zarr_format().name()),
                      .file = name_,
                      .path = path,
                      .files = {root()},
                      .shape = metadata.shape,
                      .type = metadata.layout.type,
                      .details = to_bytes(metadata.layout)};
    for (const auto& one : nodes) array.files.insert(array.files.end(), one->files().begin(), one->files().end());
    const fs::path folder = fs::path(nodes.front()->files().front().name).parent_path();
    naming_failures(array.name(), [&] { survey_chunks(folder, metadata.layout, array); });
    return array;
  }

  StoredArray describe(const std::string& path, const Nodes& nodes) const {
    const Node& node = *nodes.front();
    const ArrayMetadata& metadata = *node.array();
    if (!metadata.refusal.empty()) throw bad_input("{}:{} {}", name_, path, metadata.refusal);
    StoredArray array = describe_layout(path, nodes);
    std::vector<const AttributeReader*> groups;
    for (const auto& one : std::span(nodes).subspan(1)) groups.push_back(&one->attributes());
    array.conventions = read_cf_attributes(array.name(), array.type, node.attributes(), groups, /*is_netcdf=*/false);
    if (array.type == Type::i64 && has_units_of_time(node.attributes())) declare_not_a_time(array.conventions);
    array.conventions.is_boolean |= metadata.element.is_boolean;
    for (const std::string& name : node.dimension_names()) array.axes.push_back({.name = name});
    return array;
  }

  std::string name_;
  mutable std::map<fs::path, std::shared_ptr<const Node>> groups_;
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
};

}  // namespace
}  // namespace shardrun::zarr

const shardrun::InputFormat& shardrun::zarr_format() {
  static const zarr::ZarrFormat format;
  return format;
}
