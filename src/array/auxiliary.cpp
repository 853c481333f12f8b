#include "array/auxiliary.hpp"

#include "array/calendar.hpp"
#include "array/joins.hpp"
#include "array/slice.hpp"
#include "array/stack.hpp"
#include "array/units.hpp"
#include "formats/only_data.hpp"

namespace shardrun {
namespace {

// Nothing unless each axis of the array is one of the whole's, with its name and length.
std::optional<std::vector<std::size_t>> axes_within(const Schema& array, const Schema& whole) {
  const auto all = whole.dimension_names();
  std::vector<std::size_t> axes;
  for (const std::string& name : array.dimension_names()) {
    const std::size_t axis = std::ranges::find(all, name) - all.begin();
    if (name.empty() || std::ranges::count(all, name) != 1 || whole.shape[axis] != array.shape[axes.size()]) return {};
    axes.push_back(axis);
  }
  return axes;
}

std::string own_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// A few runs of values, from the first to the last.
Coordinate sample_of(Index count, const std::function<Coordinate(Range)>& read) {
  constexpr Index runs = 5;
  const Index length = std::min<Index>(ceil_div(count, runs), 256);
  Coordinate sample;
  for (Index run = 0; run < runs; ++run)
    sample.extend(read(Range{0, length}.shifted((count - length) * run / (runs - 1))));
  return sample;
}

Coordinate sample_of(Part part, ChunkCache& cache) {
  const Index count = count_of(part.shape);
  const CoordinateArray array(std::make_shared<const Part>(std::move(part)), cache);
  return sample_of(count, [&](Range elements) { return array.read(elements); });
}

// Ocean models leave such values over land without declaring them, in places that change from run to run.
bool may_be_fill(long double value) {
  return !(std::abs(value) < 1e19L) || value == 0 || value == -1 || value == -999 || value == -9999;
}

std::optional<std::size_t> first_difference(const Coordinate& mine, Coordinate theirs) {
  theirs.convert_to(mine.units, mine.calendar);
  long double magnitude = 0;
  for (const long double value : mine.values) magnitude = std::max(magnitude, may_be_fill(value) ? 0 : std::abs(value));
  // A projection that is computed in float32 loses several bits.
  const long double tolerance = is_float(mine.type) || is_float(theirs.type) ? 1e-5L * magnitude : 0;
  for (std::size_t i = 0; i < mine.values.size(); ++i) {
    if (may_be_fill(mine.values[i]) || may_be_fill(theirs.values[i])) continue;
    const long double distance = mine.values[i] - theirs.values[i];
    if (std::abs(mine.units.starts_with("degree") ? std::remainder(distance, 360) : distance) > tolerance) return i;
  }
  return {};
}

struct Sample {
  std::string owner;
  Coordinate values;
};

void require_same(const std::string& name, const Sample& mine, const Sample& theirs, std::string_view what) {
  const auto at = first_difference(mine.values, theirs.values);
  if (!at) return;
  throw disagreement(what, fmt::format("the coordinate {}, but at one place it is {} in {} and {} in {}", name,
                                       mine.values.text_at(*at), mine.owner, theirs.values.text_at(*at), theirs.owner));
}

// The auxiliaries that have only these dimensions and are no times, by their own names and those of their dimensions.
std::map<std::vector<std::string>, Auxiliary> places_along(const Input& input,
                                                           const std::set<std::string>& dimensions) {
  std::map<std::vector<std::string>, Auxiliary> found;
  for (Auxiliary& auxiliary : auxiliaries_of(input)) {
    const auto all = input.schema().dimension_names();
    std::vector names{auxiliary.name};
    for (const std::size_t axis : auxiliary.axes) names.push_back(all[axis]);
    const std::string& units = auxiliary.meaning.units;
    if (are_dates(units) || (declares_units(units) && conversion_factor(units, "s"))) continue;
    if (std::all_of(names.begin() + 1, names.end(), [&](const std::string& name) { return dimensions.contains(name); }))
      found.emplace(std::move(names), std::move(auxiliary));
  }
  return found;
}

// The auxiliaries of one part that do not run along its rows.
class FixedGrid {
 public:
  FixedGrid(const Part& part, ChunkCache& cache) : cache_(cache) {
    for (const Auxiliary& auxiliary : Stack("", PackedList<Part>::of(part), cache).auxiliaries()) {
      if (std::ranges::count(auxiliary.axes, 0) > 0) continue;
      const Shape& shape = shapes_[auxiliary.name] = auxiliary.values->schema().shape;
      if (auxiliary.values->hints().chunk_rows > 0) chunked_values_ += count_of(shape);
    }
    samples_ = samples_in(part);
  }

  // The most that a sample of one file may have to decode.
  Index chunked_values() const { return chunked_values_; }

  void require_same_in(const Part& part) const {
    for (const auto& [name, theirs] : samples_in(part)) {
      if (const auto mine = samples_.find(name); mine != samples_.end())
        require_same(name, mine->second, theirs, "files joined by rows");
    }
  }

 private:
  std::map<std::string, Sample> samples_in(const Part& part) const {
    std::map<std::string, Sample> samples;
    std::unique_ptr<Container> container;
    for (const std::string& name : part.stored.conventions.auxiliaries) {
      const auto shape = shapes_.find(own_name(name));
      if (shape == shapes_.end()) continue;
      try {
        if (!container) container = open_container(part.file);
        Part own = Part::of(*container, path_beside(part.path, name), {}, cache_);
        if (own.shape == shape->second) samples[shape->first] = {part.name(), sample_of(std::move(own), cache_)};
      } catch (const Error&) {
        // It may have been dropped from this file.
        part.for_each_file(&InputFile::require_unchanged);
      }
    }
    return samples;
  }

  ChunkCache& cache_;
  std::map<std::string, Shape> shapes_;
  std::map<std::string, Sample> samples_;
  Index chunked_values_ = 0;
};

}  // namespace

std::vector<Auxiliary> auxiliaries_beside(const Part& part, const Schema& whole, ChunkCache& cache) {
  std::vector<Auxiliary> found;
  for (const std::string& name : part.stored.conventions.auxiliaries) {
    if (std::ranges::count(whole.dimension_names(), name) > 0) continue;
    try {
      const Part own = Part::of(part.file, path_beside(part.path, name), {}, cache);
      const Conventions& conventions = own.stored.conventions;
      const auto values = std::make_shared<Stack>("", PackedList<Part>::of(own), cache);
      const auto axes = axes_within(values->schema(), whole);
      if (!axes || axes->empty()) continue;
      found.push_back(
          {.name = own_name(name),
           .axes = *axes,
           .values = values,
           .meaning = {
               .units = conventions.units, .calendar = conventions.calendar, .attributes = conventions.descriptions}});
    } catch (const Error&) {
      // It may be text, or may have been dropped from the file.
      part.for_each_file(&InputFile::require_unchanged);
    }
  }
  return found;
}

void require_same_auxiliaries(const PackedList<Part>& parts, const OpenerPool& openers, ChunkCache& cache) {
  constexpr Index most_decoded_values = Index{1} << 28;
  std::vector<Index> numbers;
  for (Index number = 0; const Part& part : parts) {
    if (part.summary && !part.stored.conventions.auxiliaries.empty()) numbers.push_back(number);
    ++number;
  }
  const Index count = std::ssize(numbers);
  if (count < 2) return;
  const PackedList<Part>::Lookup lookup(parts);
  std::optional<FixedGrid> first;
  openers.share_out(count - 1, [&](Range share) {
    if (!first) first.emplace(*lookup[numbers.front()], cache);
    const Index most_files = std::max<Index>(most_decoded_values / std::max<Index>(first->chunked_values(), 1), 1);
    // Counting from the last file finds any change of the grid that lasts.
    for (Index i = share.begin + 1; i <= share.end; ++i) {
      if ((count - 1 - i) % ceil_div(count, most_files) == 0) first->require_same_in(*lookup[numbers[i]]);
    }
    return std::string();
  });
}

void require_same_auxiliaries(const Input& one, const Input& other, const std::set<std::string>& dimensions,
                              std::string_view what) {
  const auto places = places_along(one, dimensions);
  if (places.empty()) return;
  for (const auto& [names, theirs] : places_along(other, dimensions)) {
    if (!places.contains(names)) continue;
    const Auxiliary& mine = places.at(names);
    const Shape& shape = mine.values->schema().shape;
    const Index count = count_of(shape);
    if (count == 0 || shape != theirs.values->schema().shape || mine.values->key() == theirs.values->key()) continue;
    require_same(mine.name, {one.name(), sample_of(count, reader_of(mine))},
                 {other.name(), sample_of(count, reader_of(theirs))}, what);
  }
}

std::function<Coordinate(Range)> reader_of(const Auxiliary& auxiliary) {
  return [values = Input({auxiliary.values}, {}, {}, 0), meaning = auxiliary.meaning](Range elements) {
    Coordinate piece = meaning;
    piece.type = values.value_type();
    piece.values = values.read_numbers(Region::flat(elements));
    return piece;
  };
}

std::vector<Auxiliary> auxiliaries_of(const Input& input) {
  if (input.is_flattened()) return {};
  const Source& source = *input.sources().front();
  if (input.rows() == input.rows_before_selection()) return source.auxiliaries();
  const Range rows = input.rows_of_sources();
  AxisPicks picks = Subscript().apply_to(source.schema().shape, source.name());
  picks.taken.at(0) = {rows.begin, rows.size()};
  return sliced(source.auxiliaries(), picks);
}

std::vector<Auxiliary> sliced(std::vector<Auxiliary> auxiliaries, const AxisPicks& picks) {
  for (Auxiliary& auxiliary : auxiliaries) {
    AxisPicks own;
    for (const std::size_t axis : std::exchange(auxiliary.axes, {})) {
      if (const auto place = std::ranges::find(picks.axes, std::optional(axis)); place != picks.axes.end()) {
        auxiliary.axes.push_back(place - picks.axes.begin());
        own.axes.emplace_back(own.taken.size());
      }
      own.taken.push_back(picks.taken[axis]);
    }
    auxiliary.values = std::make_shared<Slice>(auxiliary.values, std::move(own));
  }
  std::erase_if(auxiliaries, [](const Auxiliary& auxiliary) { return auxiliary.axes.empty(); });
  return auxiliaries;
}

}  // namespace shardrun
