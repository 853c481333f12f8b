#include "array/joined_axes.hpp"

#include "array/units.hpp"
#include "core/box.hpp"

namespace shardrun {

JoinedAxes::JoinedAxes(const PackedList<Part>& parts, Index leading, const Shape& shape, ChunkCache& cache)
    : parts_(parts),
      leading_(leading),
      cache_(cache),
      names_(shape.size()),
      with_coordinate_(shape.size(), no_index),
      with_labels_(shape.size(), no_index) {
  // Files whose other axes differ are joined as a table.
  const auto shared_axes = [&](const Part& part) {
    const bool is_alike = !shape.empty() && part.shape.size() == shape.size() &&
                          std::equal(shape.begin() + 1, shape.end(), part.shape.begin() + 1);
    return is_alike ? shape.size() : std::min({part.shape.size(), shape.size(), std::size_t{1}});
  };
  Index number = 0;
  for (const Part& part : parts_) {
    for (std::size_t axis = 0; part.summary && axis < shared_axes(part); ++axis) {
      const AxisSummary& own = part.summary->axes[axis];
      if (names_[axis].empty()) names_[axis] = own.name;
      if (own.coordinate_digest != 0) with_coordinate_[axis] = std::min(with_coordinate_[axis], number);
      if (own.labels_digest != 0) with_labels_[axis] = std::min(with_labels_[axis], number);
    }
    ++number;
  }

  const auto first = lookup_[leading];
  const auto opened = first->summary ? std::nullopt : std::optional<PartAxes>(std::in_place, *first, cache);
  for (std::size_t axis = 0; axis < shared_axes(*first); ++axis) {
    if (opened && !opened->name(axis).empty()) names_[axis] = opened->name(axis);
    // Asking opens the file again, which is spared where the answer is known.
    const bool is_bare = opened && !opened->has_dimension(axis);
    if (with_coordinate_[axis] == no_index && !is_bare) with_coordinate_[axis] = leading;
    if (with_labels_[axis] == no_index && (axis > 0 || (parts_.size() == 1 && !is_bare))) with_labels_[axis] = leading;
  }
}

std::shared_ptr<const CoordinateArray> JoinedAxes::array_of(Index number, std::size_t axis) const {
  return *arrays_.get(number * (most_array_axes + 1) + static_cast<Index>(axis), [&] {
    const auto part = lookup_[number];
    return std::make_shared<std::shared_ptr<const CoordinateArray>>(PartAxes(*part, cache_).coordinate(axis));
  });
}

std::vector<std::string> JoinedAxes::labels(std::size_t axis) const {
  if (with_labels_.at(axis) == no_index) return {};
  const auto part = lookup_[with_labels_[axis]];
  return PartAxes(*part, cache_).labels(axis);
}

std::optional<Coordinate> JoinedAxes::coordinate(std::size_t axis, Range indices) const {
  const auto array = with_coordinate_.at(axis) == no_index ? nullptr : array_of(with_coordinate_[axis], axis);
  if (!array) return {};
  Coordinate found = array->read(indices);
  // Any columns may be picked from these axes, so a common start proves nothing of the rest.
  found.origin.clear();
  return found;
}

const std::optional<Coordinate>& JoinedAxes::row_scale() const {
  std::call_once(has_row_scale_, [&] { row_scale_ = find_row_scale(); });
  return row_scale_;
}

std::optional<Coordinate> JoinedAxes::find_row_scale() const {
  if (with_coordinate_.empty() || with_coordinate_.front() == no_index) return {};
  std::optional<Coordinate> scale;
  std::string origins;
  Index next = 0;
  for (const Part& part : parts_) {
    const Index number = next++;
    if (part.rows() == 0 && number != leading_) continue;
    const auto array = part.summary ? nullptr : array_of(number, 0);
    if (part.summary ? !part.summary->rows : !array) return {};
    Coordinate own = array ? array->read({}) : part.summary->rows->kept;
    origins += own.origin + '\n';
    if (!scale) scale = own.part({});
    if (!declares_units(scale->units)) std::tie(scale->units, scale->calendar) = std::tie(own.units, own.calendar);
    // If these two stay whole numbers, all do.
    own.values = {0, 1};
    if (!own.convert_to(scale->units, scale->calendar)) return {};
    scale->type = promote(scale->type, own.type);
  }
  if (scale) scale->origin = digest_of(origins);
  return scale;
}

std::vector<long double> JoinedAxes::row_positions(Index number, Range rows) const {
  const auto part = lookup_[number];
  const RowPositions* known = part->summary ? &part->summary->rows.value() : nullptr;
  Coordinate own;
  if (known == nullptr || known->kept.values.empty()) {
    const auto array = array_of(number, 0);
    if (!array) throw bad_input("{} changed during the run: its rows have lost their coordinate", part->name());
    own = array->read(rows);
  } else if (std::ssize(known->kept.values) == part->rows()) {
    own = known->kept.part(rows);
  } else {
    own = known->kept.part({});
    for (Index row = rows.begin; row < rows.end; ++row)
      own.values.push_back(row < 2 ? known->kept.values[row] : known->extrapolated(row));
  }
  own.join_to(row_scale().value());
  return std::move(own.values);
}

}  // namespace shardrun
