#include "formats/hdf5/hdf5_format.hpp"

#include "formats/hdf5/candidates.hpp"
#include "formats/hdf5/storage.hpp"
#include "formats/hdf5/virtual/virtual_array.hpp"
#include "formats/hdf5/virtual/virtual_reader.hpp"
#include "formats/plain/plain_format.hpp"

namespace shardrun::h5 {
namespace {

Listed entry_for(const std::string& path, const DataObject& object, const Element& element) {
  Listed entry{
      .path = path, .shape = object.extent, .type_name = std::string(name_of(element.type)), .layout = "virtual"};
  entry.shape.insert(entry.shape.end(), element.trailing_axes.begin(), element.trailing_axes.end());
  if (object.virtual_header) return entry;
  constexpr std::array layouts{"contiguous", "compact", "chunked", "external"};
  const Handle creation(H5Dget_create_plist(object.dataset));
  const StorageKind kind = storage_kind(creation);
  entry.layout = layouts.at(static_cast<std::size_t>(kind));
  if (kind != StorageKind::chunked) return entry;
  const Chunking chunks = chunking_of(object.dataset, creation);
  entry.chunk_shape = chunks.grid.shape;
  for (const ChunkFilter& filter : chunks.filters) entry.filters.push_back(filter.name);
  return entry;
}

// MATLAB stores an empty array as the list of its lengths.
Shape empty_matlab_shape(const Dataset& dataset) {
  Shape shape(std::min<Index>(count_of(dataset.shape()), 32));
  if (size_of(dataset.type()) == 8) dataset.read(Region::flat({0, std::ssize(shape)}), shape.data());
  const bool is_sound =
      !shape.empty() && std::ranges::min(shape) == 0 && std::ranges::max(shape) < Index{1} << (54 / shape.size());
  return is_sound ? shape : Shape{0, 0};
}

void check_matlab_class(const DescribedArray& array, const std::string& matlab_class) {
  // Text is stored as uint16, and objects as uint32 handles.
  const bool is_numeric = matlab_class == "double" || matlab_class == "single" || matlab_class == "logical" ||
                          std::ranges::find(type_names, matlab_class) != type_names.end();
  if (!is_numeric)
    throw bad_input("{} is a MATLAB {}, not numeric; --raw reads its stored codes", array.name(), matlab_class);
}

StoredArray open_mask(const DescribedArray& array, const std::string& path, const Inspection& inspection,
                      ChunkCache& cache) {
  StoredArray mask = Dataset(array.stored.files[array.stored.holder].name, path, cache).describe(inspection);
  if (mask.layout) resolve_virtual(mask, {}, inspection, cache);
  return mask;
}

// The library opens files by their names, so they are checked both before and after.
Dataset reopen(const StoredArray& array, ChunkCache& cache) {
  const auto require_unchanged = [&] { std::ranges::for_each(array.files, &InputFile::require_unchanged); };
  require_unchanged();
  Dataset dataset(array, cache);
  require_unchanged();
  // A name that was absent may have come to hide the target of a link.
  if ((array.views.empty() && dataset.shape() != array.shape) || dataset.type() != array.type)
    throw bad_input("{} changed during the run: it has another shape or type", array.name());
  return dataset;
}

class Hdf5File final : public Container {
 public:
  explicit Hdf5File(std::shared_ptr<const File> file) : file_(std::move(file)) {}
  ~Hdf5File() override {
    const auto held = lock();
    root_.reset();
  }

  std::vector<Listed> list() const override {
    std::vector<Listed> all;
    const auto held = lock();
    naming_failures(file_->name(), [&] {
      const auto add = [&](const auto&... candidate) { all.push_back(entry_for(candidate...)); };
      for (const Unreadable& other : for_each_candidate(root(), add)) {
        if (!other.is_broken_link) all.push_back({.path = other.path});
      }
    });
    return all;
  }

  std::vector<std::string> names_in(const std::string& group) const override {
    std::vector<std::string> names;
    const auto held = lock();
    naming_failures(file_->name(), [&] {
      Place place = root();
      try {
        place = follow(place, group);
      } catch (const Absent&) {
        return;
      }
      if (!place.is_group()) return;
      place.enter();
      for (const Link& link : links_in(place.group())) names.push_back(link.name);
    });
    return names;
  }

  DescribedArray describe(const ArrayRequest& request, ChunkCache& cache) const override {
    latest_path_.clear();
    latest_.reset();
    auto found = Dataset::find(root(), request, cache);
    if (!found) return DescribedArray::skipped(file_->name(), request.path, root().files);
    const Dataset* dataset = &latest_.emplace(std::move(*found));

    const Annotations annotations = dataset->annotations();
    const bool is_matlab = !annotations.matlab_class.empty();
    Inspection inspection = request.inspection;
    if (is_matlab) inspection.most_rows = no_index;
    auto array = DescribedArray::of(dataset->describe(inspection));
    latest_path_ = array.path;
    array.shape = annotations.shape;
    if (is_matlab && annotations.is_empty_matlab_array && !array.awaits_sources()) {
      array.shape = empty_matlab_shape(*dataset);
      array.is_typeless = true;
      return array;
    }
    if (is_matlab && !request.raw) check_matlab_class(array, annotations.matlab_class);
    if (!annotations.mask_path.empty() && !request.raw)
      array.set_mask(open_mask(array, annotations.mask_path, request.inspection, cache));
    array.is_reversed = is_matlab && array.shape.size() > 1;
    if (array.is_reversed) std::ranges::reverse(array.shape = array.stored.shape);
    return array;
  }

  std::vector<StoredAxis> axes(const StoredArray& array, ChunkCache& cache) const override {
    return dataset_of(array, cache).axes();
  }

  std::vector<std::string> labels(const StoredArray& array, std::size_t number, const StoredAxis& axis,
                                  ChunkCache& cache) const override {
    return dataset_of(array, cache).labels(number, axis);
  }

 private:
  const Place& root() const {
    const auto held = lock();
    if (!root_) root_ = naming_failures(file_->name(), [&] { return Place::root_of(file_->name()); });
    return *root_;
  }

  const Dataset& dataset_of(const StoredArray& array, ChunkCache& cache) const {
    if (latest_path_ != array.path) {
      latest_.emplace(reopen(array, cache));
      latest_path_ = array.path;
    }
    return *latest_;
  }

  std::shared_ptr<const File> file_;
  // The file and its latest data set stay open, since the axes and coordinates of that are often wanted next.
  mutable std::optional<Place> root_;
  mutable std::optional<Dataset> latest_;
  mutable std::string latest_path_;
};

class Hdf5Format final : public InputFormat {
 public:
  std::string_view name() const override { return "HDF5"; }

  std::unique_ptr<Container> open(const Specimen& specimen) const override {
    return specimen.file ? std::make_unique<Hdf5File>(specimen.file) : nullptr;
  }

  ArrayReader reader(const StoredArray& array, ChunkCache& cache) const override {
    if (!array.views.empty())
      return std::bind_front(&VirtualReader::read, std::make_shared<VirtualReader>(array, cache));
    if (array.chunked) return array.chunked->reader(array.files[array.holder].open(), cache);
    if (array.plain) return plain_format().reader(array, cache);
    return std::bind_front(&Dataset::read, std::make_shared<const Dataset>(reopen(array, cache)));
  }

  std::unique_ptr<Container> reopen_for_axes(const StoredArray& array) const override {
    std::ranges::for_each(array.files, &InputFile::require_unchanged);
    return std::make_unique<Hdf5File>(open_regular_file(array.file));
  }

  Index count_unwritten_chunks(const StoredArray& array, Range rows, ChunkCache& cache) const override {
    return reopen(array, cache).count_unwritten_chunks(rows);
  }

  void open_sources(DescribedArray& array, const Inspection& inspection, const OpenerPool& openers,
                    ChunkCache& cache) const override {
    resolve_virtual(array.stored, openers, inspection, cache);
    array.shape = array.stored.shape;
    if (array.mask && array.mask->shape != array.shape)
      throw bad_input("the mask of {} has another shape; --raw ignores it", array.name());
    if (array.is_reversed) std::ranges::reverse(array.shape);
  }
};

}  // namespace
}  // namespace shardrun::h5

const shardrun::InputFormat& shardrun::hdf5_format() {
  static const h5::Hdf5Format format;
  return format;
}
