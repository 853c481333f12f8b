#include "array/part.hpp"

#include "array/time_bounds.hpp"
#include "core/error.hpp"
#include "formats/only_data.hpp"

namespace shardrun {
namespace {

// The row-major index of the same element once the axes are reversed.
template <class Lengths>
Index with_axes_reversed(Index index, Lengths fastest, const Lengths& end) {
  Index reversed = 0;
  for (; fastest != end; index /= *fastest++) reversed = reversed * *fastest + index % *fastest;
  return reversed;
}

}  // namespace

Part Part::of(const std::string& file, const std::string& path, const ReadOptions& options, ChunkCache& cache) {
  return of(*open_container(file), path, options, cache);
}

Part Part::of(const Container& container, const std::string& path, const ReadOptions& options, ChunkCache& cache) {
  Part part = begin(container, path, options, cache);
  if (part.awaits_sources()) part.open_sources(options, {}, cache);
  return part;
}

Part Part::begin(const Container& container, const std::string& path, const ReadOptions& options, ChunkCache& cache) {
  Part part{describe_data(
      container,
      {.path = path, .raw = options.raw, .may_be_absent = options.skips_absent, .inspection = options.inspection},
      cache)};
  if (!options.raw) inherit_time_scale(container, part.stored, cache);
  if (!part.is_skipped && !part.is_typeless && !part.awaits_sources()) part.settle_packing(options);
  return part;
}

void Part::open_sources(const ReadOptions& options, const OpenerPool& openers, ChunkCache& cache) {
  format_of(stored).open_sources(*this, options.inspection, openers, cache);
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

Coordinate Part::scale() const {
  return {.type = packing.value_type(), .units = stored.conventions.units, .calendar = stored.conventions.calendar};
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
