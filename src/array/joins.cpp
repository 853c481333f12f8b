#include "array/joins.hpp"

#include <fmt/ranges.h>

#include <cfloat>

#include "array/auxiliary.hpp"
#include "array/calendar.hpp"

namespace shardrun {
namespace {

// The distance to the nearer neighbour that differs.
long double step_at(const std::vector<long double>& values, std::size_t index) {
  long double step = infinity;
  for (const std::size_t neighbour : {index - 1, index + 1}) {
    if (neighbour < values.size() && values[neighbour] != values[index])
      step = std::fmin(step, std::abs(values[neighbour] - values[index]));
  }
  return step;
}

class AxisComparison {
 public:
  AxisComparison(const LinedUpAxis& one, const LinedUpAxis& other, std::string_view what)
      : one_(one), other_(other), what_(what), name_(one.name.empty() ? other.name : one.name) {}

  void compare_labels() const {
    if (one_.labels.size() != other_.labels.size()) return;
    const auto [mine, theirs] = std::ranges::mismatch(one_.labels, other_.labels);
    if (mine == one_.labels.end()) return;
    throw disagreement(what_, fmt::format("{}, but number {} is \"{}\" in {} and \"{}\" in {}",
                                          name_.empty() ? "column names" : "the names along " + name_,
                                          mine - one_.labels.begin(), *mine, one_.owner, *theirs, other_.owner));
  }

  // A block at a time, since an axis may be as long as the data.
  void compare_coordinates() {
    constexpr Index block = 1 << 15;
    for (Index first = 0; first < one_.length; first += block) {
      const Range indices{std::max<Index>(first - 1, 0), std::min(first + block, one_.length)};
      const auto mine = one_.coordinate(indices);
      auto theirs = mine ? other_.coordinate(indices) : std::nullopt;
      if (!theirs) break;
      if (!mine->origin.empty() && mine->origin == theirs->origin && mine->values == theirs->values) break;
      compare_block(*mine, *theirs, indices.begin);
    }
    // Twice the spacing of float32 leaves room for a grid that was computed in that type.
    if (worst_ > 2 * FLT_EPSILON * magnitude_) throw difference_at(worst_index_);
  }

 private:
  std::string title() const { return name_.empty() ? "their coordinates" : "the coordinate " + name_; }

  void compare_block(const Coordinate& mine, Coordinate& theirs, Index first) {
    const bool has_integers =
        !is_float(mine.type) && !is_float(theirs.type) && !TimeScale::parse(mine.units, mine.calendar);
    if (!theirs.convert_to(mine.units, mine.calendar)) {
      throw disagreement(what_, fmt::format("{}, but it is in {} in {} and in {} in {}", title(), mine.scale_text(),
                                            one_.owner, theirs.scale_text(), other_.owner));
    }
    for (std::size_t i = 0; i < mine.values.size(); ++i) {
      if (std::isfinite(mine.values[i])) magnitude_ = std::max(magnitude_, std::abs(mine.values[i]));
      const long double distance = std::abs(mine.values[i] - theirs.values[i]);
      if (!(distance > 0)) continue;
      // Integers were never rounded.
      if ((has_integers && distance > 0.5L) || 2 * distance >= step_at(mine.values, i))
        throw difference_at(first + static_cast<Index>(i));
      if (distance > worst_) std::tie(worst_, worst_index_) = std::pair(distance, first + static_cast<Index>(i));
    }
  }

  Error difference_at(Index index) const {
    const auto at = [](const LinedUpAxis& axis, Index place) { return axis.coordinate({place, place + 1}).value(); };
    const auto owner = [&](const LinedUpAxis& axis) {
      return axis.file_at ? axis.file_at(index) : fmt::format("{} at index {}", axis.owner, index);
    };
    const Index last = one_.length - 1;
    const bool is_reversed =
        (at(one_, last).values[0] - at(one_, 0).values[0]) * (at(other_, last).values[0] - at(other_, 0).values[0]) < 0;
    return disagreement(what_, fmt::format("{}, but it is {} in {} and {} in {}{}", title(), at(one_, index).text_at(0),
                                           owner(one_), at(other_, index).text_at(0), owner(other_),
                                           is_reversed ? ", where it runs the other way" : ""));
  }

  const LinedUpAxis& one_;
  const LinedUpAxis& other_;
  std::string_view what_;
  std::string name_;
  long double magnitude_ = 0;
  long double worst_ = 0;
  Index worst_index_ = 0;
};

}  // namespace

LinedUpAxis LinedUpAxis::of(std::string owner, const Schema& schema, std::size_t axis) {
  return {.owner = std::move(owner),
          .name = schema.dimension_names().at(axis),
          .length = schema.shape.at(axis),
          .coordinate = std::bind_front(schema.coordinate, axis),
          .labels = schema.labels(axis)};
}

LinedUpAxis LinedUpAxis::of(std::string owner, std::string name, Coordinate whole) {
  const Index length = std::ssize(whole.values);
  return {.owner = std::move(owner),
          .name = std::move(name),
          .length = length,
          .coordinate = [whole = std::move(whole)](Range indices) { return std::optional(whole.part(indices)); }};
}

Error disagreement(std::string_view what, const std::string& how) {
  return bad_input("{} must agree in {}; --join as-is lines them up by position", what, how);
}

void require_same_coordinates(const LinedUpAxis& one, const LinedUpAxis& other, std::string_view what) {
  if (one.length != other.length) return;
  AxisComparison comparison(one, other, what);
  comparison.compare_labels();
  comparison.compare_coordinates();
}

void require_same_rows(const Sources& sources, Range rows, std::string_view what) {
  if (sources.size() < 2) return;
  const auto rows_of_source = [&](const Source& source) {
    LinedUpAxis axis = LinedUpAxis::of(source.name(), source.schema(), 0);
    axis.length = rows.size();
    axis.coordinate = [&](Range indices) { return source.schema().coordinate(0, indices.shifted(rows.begin)); };
    if (!axis.labels.empty()) axis.labels = {axis.labels.begin() + rows.begin, axis.labels.begin() + rows.end};
    if (source.schema().columns() > 0) axis.file_at = [&](Index row) { return source.describe(rows.begin + row, 0); };
    return axis;
  };
  std::optional<LinedUpAxis> first;  // that declares anything
  std::optional<Input> first_with_auxiliaries;
  for (const auto& source : sources) {
    if (source->schema().shape.empty()) continue;
    LinedUpAxis own = rows_of_source(*source);
    if (Input array({source}, {.rows = rows}, {}, 0); first_with_auxiliaries) {
      require_same_auxiliaries(*first_with_auxiliaries, array, {own.name}, what);
    } else if (!source->auxiliaries().empty()) {
      first_with_auxiliaries.emplace(std::move(array));
    }
    if (first) require_same_coordinates(*first, own, what);
    if (!first && (!own.labels.empty() || own.coordinate({}))) first = std::move(own);
  }
}

void require_same_axes(const Input& one, const Input& other, std::string_view what) {
  const Schema mine = one.schema();
  const Schema theirs = other.schema();
  const auto names = mine.dimension_names();
  const auto other_names = theirs.dimension_names();
  for (std::size_t axis = 0; axis < names.size(); ++axis) {
    if (!names[axis].empty() && names[axis] != other_names[axis] && std::ranges::count(other_names, names[axis]) > 0) {
      throw disagreement(what, fmt::format("the order of their dimensions, but {} has ({}) and {} has ({})", one.name(),
                                           fmt::join(names, ", "), other.name(), fmt::join(other_names, ", ")));
    }
    require_same_coordinates(LinedUpAxis::of(one.name(), mine, axis), LinedUpAxis::of(other.name(), theirs, axis),
                             what);
  }
  require_same_auxiliaries(one, other, {names.begin(), names.end()}, what);
}

}  // namespace shardrun
