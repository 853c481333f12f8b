#include "array/coordinates.hpp"

#include <boost/container_hash/hash.hpp>

namespace shardrun {
namespace {

// A coordinate may be as long as the data, so it is read this many values at a time.
constexpr Index coordinate_block = 1 << 16;

std::size_t hash_of(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

std::uint64_t digest_of_labels(const std::vector<std::string>& labels) {
  std::size_t digest = 0;
  for (const std::string& label : labels) boost::hash_combine(digest, hash_of(label));
  return labels.empty() ? 0 : digest | 1;
}

RowPositions positions_in(const CoordinateArray& array, Index rows, Index most_kept) {
  RowPositions positions{.kept = array.read({0, rows <= coordinate_block ? rows : 1})};
  std::vector<long double>& values = positions.kept.values;
  if (rows > coordinate_block) values.push_back(array.read({rows - 1, rows}).values.front());
  for (const long double value : values) {
    positions.least = std::fmin(positions.least, value);
    positions.greatest = std::fmax(positions.greatest, value);
  }
  bool is_regular = rows > 2 && std::ssize(values) == rows;
  for (Index row = 2; row < rows && is_regular; ++row) is_regular = values[row] == positions.extrapolated(row);
  if (is_regular) values.resize(2);
  if (!is_regular && (rows > most_kept || rows > coordinate_block)) values.clear();
  return positions;
}

}  // namespace

Coordinate CoordinateArray::read(Range indices) const {
  const Part& part = values_.part();
  const Conventions& conventions = part.stored.conventions;
  std::vector<std::int64_t> buffer(indices.size());
  values_.read(Region::flat(indices), buffer.data());
  return {.type = part.packing.value_type(),
          .values = numbers_in({buffer.data(), part.packing.type(), 1, indices.size(), part.packing.missing()}),
          .units = conventions.units,
          .calendar = conventions.calendar,
          .attributes = conventions.descriptions,
          .origin = part.stored.files[part.stored.holder].path + ':' + part.path};
}

std::uint64_t CoordinateArray::digest() const {
  const Part& part = values_.part();
  std::size_t digest = hash_of(part.stored.conventions.units + '\n' + part.stored.conventions.calendar);
  boost::hash_combine(digest, part.packing.type());
  const Range all{0, part.rows()};
  std::vector<std::int64_t> buffer(std::min(all.size(), coordinate_block));
  for (Index i = 0; i < all.pieces(coordinate_block); ++i) {
    const Range piece = all.piece(i, coordinate_block);
    values_.read(Region::flat(piece), buffer.data());
    const auto bytes = static_cast<std::size_t>(piece.size() * size_of(part.packing.type()));
    boost::hash_combine(digest, hash_of({reinterpret_cast<const char*>(buffer.data()), bytes}));
  }
  return digest | 1;
}

PartAxes::PartAxes(const Part& part, ChunkCache& cache, const Container* container)
    : part_(part),
      cache_(cache),
      opened_(container == nullptr ? format_of(part.stored).reopen_for_axes(part.stored) : nullptr),
      container_(container == nullptr ? opened_.get() : container) {
  if (container_ != nullptr) axes_ = container_->axes(part.stored, cache);
  axes_.resize(part.stored.shape.size());
  if (part.is_reversed) std::ranges::reverse(axes_);
  axes_.resize(part.shape.size());
  // Tools give this name to a dimension that has none.
  for (StoredAxis& axis : axes_) {
    if (axis.name.starts_with("phony_dim_")) axis.name.clear();
  }
}

std::shared_ptr<const CoordinateArray> PartAxes::coordinate(std::size_t axis) const {
  if (axis >= axes_.size() || axes_[axis].coordinate.empty()) return {};
  const StoredArray& stored = part_.stored;
  const std::string& path = axes_[axis].coordinate;
  const ReadOptions options{.inspection = {.most_rows = coordinate_block}};
  auto found = std::make_shared<Part>();
  try {
    *found = stored.holder == 0 ? Part::of(*container_, path, options, cache_)
                                : Part::of(stored.files[stored.holder].name, path, options, cache_);
  } catch (const Error&) {
    // Coordinates may be text, such as the names of stations.
    part_.for_each_file(&InputFile::require_unchanged);
    return {};
  }
  if (found->shape != Shape{part_.shape[axis]}) return {};
  return std::make_shared<const CoordinateArray>(std::move(found), cache_);
}

std::vector<std::string> PartAxes::labels(std::size_t axis) const {
  if (container_ == nullptr || part_.is_reversed || axis >= axes_.size() || part_.shape[axis] > most_labels) return {};
  std::vector<std::string> labels = container_->labels(part_.stored, axis, axes_[axis], cache_);
  if (std::ssize(labels) != part_.shape[axis]) labels.clear();
  return labels;
}

AxesSummary PartAxes::summarize(bool with_digests, Index most_kept_positions) const {
  AxesSummary summary;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    AxisSummary& own = summary.axes.emplace_back(AxisSummary{.name = name(axis)});
    const auto array = axis == 0 || with_digests ? coordinate(axis) : nullptr;
    if (axis == 0 && array) summary.rows = positions_in(*array, part_.rows(), most_kept_positions);
    if (axis > 0 && array) own.coordinate_digest = array->digest();
    if (axis > 0 && !array && with_digests) own.labels_digest = digest_of_labels(labels(axis));
  }
  return summary;
}

}  // namespace shardrun
