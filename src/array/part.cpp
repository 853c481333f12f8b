#include "array/part.hpp"

#include "formats/hdf5/virtual/virtual_array.hpp"
#include "formats/plain/plain_file.hpp"

namespace shardrun {
namespace {

// The row-major index of the same element once the axes are reversed.
template <class Lengths>
Index with_axes_reversed(Index index, Lengths fastest, const Lengths& end) {
  Index reversed = 0;
  for (; fastest != end; index /= *fastest++) reversed = reversed * *fastest + index % *fastest;
  return reversed;
}

// MATLAB stores an empty array as the list of its lengths.
Shape empty_matlab_shape(const Dataset& dataset) {
  Shape shape(std::min<Index>(count_of(dataset.shape()), 32));
  if (size_of(dataset.type()) == 8) dataset.read(Region::flat({0, std::ssize(shape)}), shape.data());
  const bool is_sound =
      !shape.empty() && std::ranges::min(shape) == 0 && std::ranges::max(shape) < Index{1} << (54 / shape.size());
  return is_sound ? shape : Shape{0, 0};
}

void check_matlab_class(const Part& part, const std::string& matlab_class) {
  // Text is stored as uint16, and objects as uint32 handles.
  const bool is_numeric = matlab_class == "double" || matlab_class == "single" || matlab_class == "logical" ||
                          std::ranges::find(type_names, matlab_class) != type_names.end();
  if (!is_numeric)
    throw bad_input("{} is a MATLAB {}, not numeric; --raw reads its stored codes", part.name(), matlab_class);
}

StoredArray open_mask(const Part& part, const std::string& path, const ReadOptions& options, ChunkCache& cache) {
  StoredArray mask = Dataset(part.stored.files[part.stored.holder].name, path, cache).describe(options.inspection);
  if (mask.layout) resolve_virtual(mask, {}, options.inspection, cache);
  if (mask.shape != part.shape || size_of(mask.type) != 1) {
    throw bad_input("the mask {} does not have one byte for each value of {}; --raw ignores it", mask.name(),
                    part.name());
  }
  return mask;
}

}  // namespace

Part Part::of(const std::string& file, const std::string& path, const ReadOptions& options, ChunkCache& cache) {
  Part part = begin(file, path, options, cache);
  if (part.awaits_sources()) part.open_sources(options, {}, cache);
  return part;
}

Part Part::begin(const std::string& file, const std::string& path, const ReadOptions& options, ChunkCache& cache) {
  const auto opened = open_regular_file(file);
  if (const auto plain_file = plain::PlainFile::of(opened)) return plain_file->part_at(path, options);

  // A file that gains the data set while it is looked at must count as changed.
  std::vector<InputFile> named;
  if (options.skips_absent) named.push_back(InputFile::of(file));
  const auto dataset = options.skips_absent ? Dataset::if_present(file, path, cache) : Dataset(file, path, cache);
  if (!dataset) return {.file = file, .path = path, .shape = {0}, .is_skipped = true, .stored = {.files = named}};

  const Annotations annotations = dataset->annotations();
  const bool is_matlab = !annotations.matlab_class.empty();
  Inspection inspection = options.inspection;
  if (is_matlab) inspection.most_rows = no_index;
  Part part{.file = file, .shape = annotations.shape, .stored = dataset->describe(inspection)};
  part.path = part.stored.path;
  if (is_matlab && annotations.is_empty_matlab_array && !part.awaits_sources()) {
    part.shape = empty_matlab_shape(*dataset);
    return part;
  }
  if (is_matlab && !options.raw) check_matlab_class(part, annotations.matlab_class);
  if (!annotations.mask_path.empty() && !options.raw)
    part.mask = open_mask(part, annotations.mask_path, options, cache);
  part.is_reversed = is_matlab && part.shape.size() > 1;
  if (part.is_reversed) std::ranges::reverse(part.shape = part.stored.shape);
  if (!part.awaits_sources()) part.settle_packing(options);
  return part;
}

void Part::open_sources(const ReadOptions& options, const OpenerPool& openers, ChunkCache& cache) {
  resolve_virtual(stored, openers, options.inspection, cache);
  shape = stored.shape;
  if (mask && mask->shape != shape) throw bad_input("the mask of {} has another shape; --raw ignores it", name());
  if (is_reversed) std::ranges::reverse(shape);
  settle_packing(options);
}

void Part::settle_packing(const ReadOptions& options) {
  Conventions& conventions = stored.conventions;
  if (options.raw) conventions = {};
  if (!conventions.refusal.empty()) throw bad_input("{}", conventions.refusal);
  const Type type = stored.type;
  for (const long double value : options.missing)
    conventions.absent.push_back(conventions.is_unsigned ? reinterpreted(value, sized(Type::u8, size_of(type)))
                                                         : value);
  packing = Packing(type, conventions, options.nan == NanPolicy::skip, mask || padding() > 0);
}

void Part::for_each_file(const FileVisitor& visit) const {
  stored.for_each_file(visit);
  if (mask) mask->for_each_file(visit);
}

Index Part::stored_row_of(Index column) const { return with_axes_reversed(column, shape.rbegin(), shape.rend() - 1); }
Index Part::column_of_stored(Index row) const { return with_axes_reversed(row, shape.begin() + 1, shape.end()); }

std::string Part::describe_stored(Index element) const {
  const Index row = element / stored_columns();
  const Index column = element % stored_columns();
  return is_reversed ? describe(column, column_of_stored(row)) : describe(row, column);
}

std::string Part::describe(Index row, Index column) const {
  return name() + " at " + describe_place(shape, row * columns() + column);
}

std::string describe_place(const Shape& shape, Index element) {
  const Index columns = columns_of(shape);
  return columns == 1 ? fmt::format("row {}", element)
                      : fmt::format("row {}, column {}", element / columns, element % columns);
}

}  // namespace shardrun
