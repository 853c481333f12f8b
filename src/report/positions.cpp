#include "report/positions.hpp"

#include <fmt/format.h>

#include "array/expression/time_fields.hpp"
#include "report/date_ticks.hpp"
#include "report/html.hpp"

namespace shardrun::report {
namespace {

constexpr Index most_places_read = 1 << 20;
constexpr Index knots_of_long_axes = 513;

const Cells month_names{"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
const Cells season_names(expression::season_names.begin(), expression::season_names.end());

bool is_among(std::string text, std::initializer_list<std::string_view> words) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return std::ranges::find(words, text) != words.end();
}

bool is_monotonic(const Numbers& values) {
  if (!std::ranges::all_of(values, [](Number value) { return std::isfinite(value); })) return false;
  return std::ranges::adjacent_find(values, std::greater_equal()) == values.end() ||
         std::ranges::adjacent_find(values, std::less_equal()) == values.end();
}

// Longitudes such as 350, 0, 10 or 170, -180, -170 are in order once they are counted from another meridian.
void unwrap_longitudes(Numbers& values) {
  for (const Number west : {-180, 0}) {
    if (is_monotonic(values)) return;
    for (Number& value : values) value -= 360 * std::floor((value - west) / 360);
  }
}

// Longitudes such as 0, 10, 340, 350 are in order, but are one region with its edges in the middle. This rotates them
// to -20, -10, 0, 10, and returns the index of the one that then comes first.
Index close_gap_in_longitudes(Numbers& values) {
  Numbers gaps(values.size(), 360 - std::abs(values.back() - values.front()));
  for (std::size_t i = 1; i < values.size(); ++i) gaps[i] = std::abs(values[i] - values[i - 1]);
  const auto widest = std::ranges::max_element(gaps);
  const Index first = widest - gaps.begin();
  const auto is_wide = [&](Number gap) { return 2 * gap >= *widest; };
  if (first == 0 || gaps.front() <= 0 || std::ranges::count_if(gaps, is_wide) > 1) return 0;
  const Number west = std::max(values[first - 1], values[first]);
  for (Number& value : values) value += (value >= west ? 0 : 360) - (west > 180 ? 360 : 0);
  std::ranges::rotate(values, values.begin() + first);
  return first;
}

bool is_longitude(const std::string& name, const std::string& units) {
  return is_among(units, {"degrees_east", "degree_east", "degrees_e", "degree_e"}) ||
         is_among(name, {"lon", "longitude", "rlon"});
}

// The key 19900115 is no number to draw at. It is placed in a calendar whose months all have 31 days, and which
// therefore holds the dates of every calendar.
DateTime date_of_key(Number key) {
  const Number year = std::floor(key / 10000);
  const auto rest = static_cast<int>(key - year * 10000);
  return {.year = static_cast<Index>(year), .month = rest / 100, .day = rest % 100};
}

Number place_of_date(const DateTime& date) { return (date.year * 12.0L + date.month - 1) * 31 + date.day - 1; }

std::optional<DateTime> date_at_place(Number place) {
  const Number year = std::floor(place / (12 * 31));
  const auto rest = static_cast<int>(place - year * 12 * 31);
  return DateTime{.year = static_cast<Index>(year), .month = rest / 31 + 1, .day = rest % 31 + 1};
}

// For an axis on which 1 stands for the first name.
Ticks named_ticks(const Axis& axis, int most, const Cells& names) {
  Ticks ticks{.title = axis.title};
  const Index step = axis.extent.span() > 2 * most ? 2 : 1;
  for (Index i = 0; i < std::ssize(names); i += step) {
    if (axis.extent.low <= i + 1 && i + 1 <= axis.extent.high) ticks.marks.push_back({i + 1.0L, names[i]});
  }
  return ticks;
}

}  // namespace

Positions::Positions(const Array& array, std::size_t axis, std::string fallback)
    : name_(array.dimension_name(axis)),
      count_(array.shape()[axis]),
      stride_(count_of({array.shape().begin() + axis + 1, array.shape().end()})),
      axis_(axis) {
  if (name_.empty()) name_ = std::move(fallback);
  const bool is_long = count_ > most_places_read;
  auto coordinate = count_ == 0 ? std::nullopt : array.coordinate(axis, {0, is_long ? 1 : count_});
  if (!coordinate) return;
  for (Index knot = 1; is_long && knot < knots_of_long_axes; ++knot)
    coordinate->extend(array.coordinate(axis, Range{0, 1}.shifted(index_of_knot(knot))));

  array_ = &array;
  units_ = shortened(coordinate->units);
  time_scale_ = TimeScale::parse(coordinate->units, coordinate->calendar);
  kind_ = kind_of(*coordinate);
  is_whole_ = !is_float(coordinate->type);
  points_down_ = is_among(coordinate->attributes["positive"], {"down"}) ||
                 is_among(units_, {"pa", "hpa", "mb", "mbar", "millibar", "millibars", "dbar"});
  is_category_ =
      coordinate->attributes.contains("key") && !is_time() && !is_among(name_, {"year", "dayofyear", "hour"});
  place(std::move(coordinate->values));
}

Positions::Kind Positions::kind_of(const Coordinate& coordinate) const {
  if (time_scale_) return Kind::instant;
  const auto are_within = [&](Number low, Number high) {
    return std::ranges::all_of(coordinate.values, [&](Number value) { return low <= value && value <= high; });
  };
  if (is_float(coordinate.type)) return Kind::number;
  if (name_ == "month" && are_within(1, 12)) return Kind::month;
  // A user's own key may have one of the names below, and number its groups in any way.
  const auto key = coordinate.attributes.find("key");
  if (key == coordinate.attributes.end() || !key->second.ends_with("." + name_)) return Kind::number;
  if (name_ == "season" && are_within(1, 4)) return Kind::season;
  if (!are_within(101, 1e14)) return Kind::number;
  if (name_ == "yearmonth") return Kind::year_month;
  return name_ == "date" ? Kind::date : Kind::number;
}

void Positions::place(Numbers values) {
  if (kind_ == Kind::year_month || kind_ == Kind::date) {
    for (Number& key : values) key = place_of_date(date_of_key(kind_ == Kind::date ? key : key * 100 + 1));
  }
  if (is_longitude(name_, units_)) unwrap_longitudes(values);
  if (!is_monotonic(values)) return;
  if (is_longitude(name_, units_) && std::ssize(values) == count_) first_drawn_ = close_gap_in_longitudes(values);
  knots_ = std::move(values);
}

bool Positions::is_eastward() const { return is_longitude(name_, units_) || is_among(name_, {"x"}); }

bool Positions::is_northward() const {
  return is_among(units_, {"degrees_north", "degree_north", "degrees_n", "degree_n"}) ||
         is_among(name_, {"lat", "latitude", "rlat", "y"});
}

Index Positions::index_of_knot(Index knot) const {
  return static_cast<Index>(Int128{count_ - 1} * knot / (knots_of_long_axes - 1));
}

Number Positions::place_of(Index index) const {
  return place_in_order(index - first_drawn_ + (index < first_drawn_ ? count_ : 0));
}

Number Positions::place_in_order(Index rank) const {
  if (!is_placed()) return rank;
  if (std::ssize(knots_) == count_) return knots_[rank];
  const Index knot =
      std::min(static_cast<Index>(Int128{rank} * (knots_of_long_axes - 1) / (count_ - 1)), knots_of_long_axes - 2);
  const Range stretch{index_of_knot(knot), index_of_knot(knot + 1)};
  return std::lerp(knots_[knot], knots_[knot + 1], static_cast<Number>(rank - stretch.begin) / stretch.size());
}

Index Positions::index_nearest(Number place) const {
  const bool rises = place_in_order(0) <= place_in_order(count_ - 1);
  Range among{0, count_};
  while (among.size() > 1) {
    const Index middle = among.begin + among.size() / 2;
    const Number border = (place_in_order(middle - 1) + place_in_order(middle)) / 2;
    ((place < border) == rises ? among.end : among.begin) = middle;
  }
  return (among.begin + first_drawn_) % count_;
}

Extent Positions::extent() const {
  const Number first = place_in_order(0);
  if (count_ == 1) return {first - 0.5L, first + 0.5L};
  const Number last = place_in_order(count_ - 1);
  Extent extent;
  extent.include(first - (place_in_order(1) - first) / 2);
  extent.include(last + (last - place_in_order(count_ - 2)) / 2);
  return extent;
}

bool Positions::is_evenly_spaced() const {
  const Index last = std::ssize(knots_) - 1;
  for (Index i = 1; i < last; ++i) {
    const Number step = (knots_.back() - knots_.front()) / last;
    if (std::abs(knots_.front() + i * step - knots_[i]) > std::abs(step) / 50) return false;
  }
  return true;
}

std::string Positions::text_at(Index index) const {
  const auto coordinate = array_ == nullptr ? std::nullopt : array_->coordinate(axis_, {index, index + 1});
  if (!coordinate) return fmt::to_string(index);
  const Number value = coordinate->values.front();
  switch (kind_) {
    case Kind::month: return month_names.at(static_cast<std::size_t>(value - 1));
    case Kind::season: return season_names.at(static_cast<std::size_t>(value - 1));
    case Kind::year_month: return month_text(date_of_key(value * 100 + 1));
    case Kind::date: return date_of_key(value).text();
    case Kind::instant:
      if (const auto date = time_scale_->date_of(value, coordinate->type)) return date->text();
      break;
    case Kind::number: break;
  }
  if (coordinate->type == Type::f32) return fmt::to_string(static_cast<float>(value));
  return number_text(value, is_whole_);
}

Axis Positions::describe(Axis axis) const {
  axis.title = escaped(array_ != nullptr && !is_placed() ? "index of " + name_ : name_);
  axis.is_whole = is_whole_ || !is_placed();
  if (!is_placed()) return axis;
  if (kind_ == Kind::month || kind_ == Kind::season) {
    axis.ticks = [&names = kind_ == Kind::month ? month_names : season_names](const Axis& side, int most) {
      return named_ticks(side, most, names);
    };
  } else if (is_time()) {
    const DateAt date_at =
        time_scale_ ? DateAt([scale = *time_scale_](Number place) { return scale.date_of(place, Type::f64); })
                    : DateAt(date_at_place);
    if (auto ticks = date_ticks(axis, date_at, kind_ == Kind::year_month))
      axis.ticks = [found = std::move(*ticks)](const Axis&, int) { return found; };
  }
  if (!axis.ticks) axis.title = with_units(axis.title, units_);
  return axis;
}

std::vector<Positions> positions_of(const Array& array, const std::vector<std::string>& fallbacks) {
  std::vector<Positions> axes;
  axes.reserve(fallbacks.size());
  for (std::size_t axis = 0; axis < fallbacks.size(); ++axis) axes.emplace_back(array, axis, fallbacks[axis]);
  return axes;
}

Index count_of_layers(const std::vector<Positions>& axes) {
  return std::transform_reduce(axes.begin(), axes.end(), Index{1}, std::multiplies(), std::mem_fn(&Positions::count));
}

std::vector<Layer> spread_layers(const std::vector<Positions>& axes, Index most) {
  const Range all{0, count_of_layers(axes)};
  std::vector<Layer> layers(std::min(all.size(), most));
  for (Index i = 0; i < std::ssize(layers); ++i) {
    Layer& layer = layers[i];
    Index number = all.share(i, std::ssize(layers)).begin;
    for (Index axis = std::ssize(axes) - 1; axis >= 0; --axis) {
      const Positions& along = axes[axis];
      const Index index = number % along.count();
      number /= along.count();
      layer.first += index * along.stride();
      layer.name = along.name_at(index) + (layer.name.empty() ? "" : ", " + layer.name);
    }
  }
  return layers;
}

}  // namespace shardrun::report
