#include "array/memory_source.hpp"

#include <fmt/ranges.h>

#include <atomic>
#include <cereal/types/map.hpp>
#include <cstddef>
#include <random>

#include "core/bytes.hpp"
#include "kernels/cpu/simd.hpp"

namespace shardrun {
namespace {

struct SharedCoordinate {
  std::string name;  // if it is an auxiliary one
  std::vector<std::size_t> axes;
  bool has_numbers = false;
  Type type = Type::f64;
  std::string units;
  std::string calendar;
  std::map<std::string, std::string> attributes;
  std::vector<long double> missing;
  std::string bytes;
  std::vector<std::string> labels;

  static SharedCoordinate of(const CallerAuxiliary& own, const Shape& shape) {
    const auto& [data, described, labels] = own.positions;
    Index bytes = data ? size_of(described.type) : 0;
    for (const std::size_t axis : own.axes) bytes *= shape[axis];
    SharedCoordinate shared{.name = own.name, .axes = own.axes, .labels = labels};
    if (bytes == 0) return shared;
    return {own.name,
            own.axes,
            true,
            described.type,
            described.units,
            described.calendar,
            described.attributes,
            own.missing,
            std::string(static_cast<const char*>(data.get()), bytes),
            labels};
  }

  bool is_along_rows() const { return axes.front() == 0; }
  auto meaning() const { return std::tie(name, axes, has_numbers, type, units, calendar, attributes, missing); }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, axes, has_numbers, type, units, calendar, attributes, missing, bytes, labels);
  }
};

// What a rank tells the others of its array.
struct Shard {
  Shape shape;
  Type type = Type::f64;
  bool has_mask = false;
  int gpu = -1;
  std::vector<std::string> dimension_names;
  std::string units;
  bool nan_is_missing = false;
  std::vector<SharedCoordinate> coordinates;  // those of the axes, and then the auxiliary ones

  static Shard of(const CallerArray& array) {
    Shard shard{.shape = array.values.shape,
                .type = array.values.type,
                .has_mask = array.mask.has_value(),
                .gpu = array.values.gpu,
                .dimension_names = array.dimension_names,
                .units = array.units,
                .nan_is_missing = array.nan_is_missing};
    for (std::size_t axis = 0; axis < shard.shape.size(); ++axis) {
      const CallerCoordinate own = array.coordinates.empty() ? CallerCoordinate{} : array.coordinates[axis];
      shard.coordinates.push_back(SharedCoordinate::of({.axes = {axis}, .positions = own}, shard.shape));
    }
    for (const CallerAuxiliary& auxiliary : array.auxiliaries) {
      if (auxiliary.axes.empty()) continue;
      array.array_of(auxiliary);  // which checks its axes
      if (std::count(auxiliary.axes.begin() + 1, auxiliary.axes.end(), 0) > 0)
        throw bad_input("the coordinate {} of a shard must have the rows as its first axis", auxiliary.name);
      shard.coordinates.push_back(SharedCoordinate::of(auxiliary, shard.shape));
    }
    std::ranges::stable_sort(shard.coordinates, {}, &SharedCoordinate::name);
    return shard;
  }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(shape, type, has_mask, gpu, dimension_names, units, nan_is_missing, coordinates);
  }
};

bool are_described_alike(const Shard& one, const Shard& other, bool as_is) {
  const auto agree = [&](const SharedCoordinate& mine, const SharedCoordinate& theirs) {
    return mine.meaning() == theirs.meaning() &&
           (as_is || mine.is_along_rows() || (mine.bytes == theirs.bytes && mine.labels == theirs.labels));
  };
  return one.dimension_names == other.dimension_names && one.units == other.units &&
         one.nan_is_missing == other.nan_is_missing && std::ranges::equal(one.coordinates, other.coordinates, agree);
}

void append_rows(SharedCoordinate& whole, const SharedCoordinate& next) {
  if (!whole.is_along_rows()) return;
  whole.bytes += next.bytes;
  whole.labels.insert(whole.labels.end(), next.labels.begin(), next.labels.end());
}

bool can_join(const Shard& one, const Shard& other) {
  return one.type == other.type && one.shape.size() == other.shape.size() &&
         (one.shape.empty() || std::equal(one.shape.begin() + 1, one.shape.end(), other.shape.begin() + 1));
}

CallerCoordinate owning(SharedCoordinate shared) {
  if (!shared.has_numbers) return {.labels = std::move(shared.labels)};
  const auto bytes = std::make_shared<const std::string>(std::move(shared.bytes));
  return {{bytes, bytes->data()},
          {.type = shared.type, .units = shared.units, .calendar = shared.calendar, .attributes = shared.attributes},
          std::move(shared.labels)};
}

// Whether a few booleans are all stored as 0 or 1. This brings them into the cache for the kernel that follows, which
// a longer search would not.
bool are_surely_zero_or_one(const std::byte* values, Index count) {
  constexpr Index most_searched = 1 << 20;
  if (count > most_searched) return false;
  std::byte bits{};
  cpu::with_simd([&](auto) {
    std::byte found{};  // `bits` could be one of the values, for all that the compiler knows
    for (const std::byte value : std::span(values, count)) found |= value;
    bits = found;
  });
  return bits <= std::byte{1};
}

std::optional<Coordinate> part_of(const CallerCoordinate& whole, Range indices) {
  if (!whole.data) return {};
  Coordinate part = whole.described;
  part.values.resize(indices.size());
  with_type(part.type, [&]<class T>(T) {
    for (Index i = 0; i < indices.size(); ++i) {
      T value{};  // it may not be aligned
      std::memcpy(static_cast<void*>(&value), static_cast<const T*>(whole.data.get()) + indices.begin + i, sizeof(T));
      part.values[i] = static_cast<Arithmetic<T>>(value);
    }
  });
  return part;
}

// Nothing tells whether memory has changed, so no two sources count as the same.
std::string unique_memory_key() {
  static const std::uint64_t of_process = [] {
    std::random_device random;
    return std::uniform_int_distribution<std::uint64_t>()(random);
  }();
  static std::atomic<std::uint64_t> count = 0;
  return fmt::format("memory {} {}", of_process, count++);
}

}  // namespace

CallerArray CallerArray::array_of(const CallerAuxiliary& auxiliary) const {
  const Coordinate& described = auxiliary.positions.described;
  const auto stored_type = described.attributes.find("dtype");  // as xarray marks booleans
  CallerArray array{.values = {auxiliary.positions.data.get(), described.type},
                    .units = described.units,
                    .nan_is_missing = true,
                    .is_boolean = stored_type != described.attributes.end() && stored_type->second == "bool",
                    .calendar = described.calendar,
                    .missing = auxiliary.missing};
  if (auxiliary.name.empty()) throw bad_input("an auxiliary coordinate needs a name");
  for (const std::size_t axis : auxiliary.axes) {
    if (axis >= std::min(values.shape.size(), dimension_names.size()) || std::ranges::count(auxiliary.axes, axis) > 1)
      throw bad_input("the axes of the coordinate {} must be distinct, named axes of its array", auxiliary.name);
    array.values.shape.push_back(values.shape[axis]);
    array.dimension_names.push_back(dimension_names[axis]);
    if (axis < coordinates.size()) array.coordinates.push_back(coordinates[axis]);
  }
  return array;
}

MemorySource::MemorySource(std::string name, const CallerArray& array, const ReadOptions& options, OpenerPool ranks)
    : Source(std::move(name)), ranks_(std::move(ranks)), values_(name_, array.values), absent_(options.missing) {
  const std::size_t axes = array.values.shape.size();
  if (array.mask && !options.raw) {
    if (array.mask->shape != array.values.shape || size_of(array.mask->type) != 1)
      throw bad_input("the mask of {} does not have one byte for each value", name_);
    mask_.emplace("the mask of " + name_, *array.mask);
  }
  if (!array.dimension_names.empty() && array.dimension_names.size() != axes)
    throw bad_input("{} has {} axes, but {} dimension names", name_, axes, array.dimension_names.size());
  if (!array.coordinates.empty() && array.coordinates.size() != axes)
    throw bad_input("{} has {} axes, but {} coordinates", name_, axes, array.coordinates.size());
  for (std::size_t axis = 0; axis < array.coordinates.size(); ++axis) {
    const Index count = std::ssize(array.coordinates[axis].labels);
    if (count > 0 && count != array.values.shape[axis])
      throw bad_input("axis {} of {} has {} indices, but {} labels", axis, name_, array.values.shape[axis], count);
  }
  absent_.insert(absent_.end(), array.missing.begin(), array.missing.end());
  has_host_booleans_ = array.is_boolean && array.values.type == Type::u8 && array.values.gpu < 0;

  key_ = unique_memory_key();
  if (ranks_.ranks > 1) key_ = ranks_.gather(key_).front();
  if (ranks_.ranks == 1) bounds_.push_back(rows_of(array.values.shape));
  CallerArray whole = ranks_.ranks > 1 ? join_shards(array, options.joins_as_is) : array;
  is_masked_ = whole.mask && !options.raw;
  nan_is_missing_ = whole.nan_is_missing && !options.raw && is_float(whole.values.type);
  hints_.is_in_memory = true;
  hints_.lies_on_gpu = whole.values.gpu >= 0;
  schema_.shape = whole.values.shape;
  schema_.packings = {
      Packing(whole.values.type, {.absent = absent_}, nan_is_missing_ || options.nan == NanPolicy::skip, is_masked_)};
  schema_.units = whole.units;
  keep_auxiliaries(whole);
  whole.dimension_names.resize(schema_.shape.size());
  schema_.dimension_names = [names = std::move(whole.dimension_names)] { return names; };
  if (whole.coordinates.empty()) return;
  const auto coordinates = std::make_shared<const std::vector<CallerCoordinate>>(std::move(whole.coordinates));
  schema_.coordinate = [coordinates](std::size_t axis, Range indices) {
    return axis < coordinates->size() ? part_of((*coordinates)[axis], indices) : std::nullopt;
  };
  schema_.labels = [coordinates](std::size_t axis) {
    return axis < coordinates->size() ? (*coordinates)[axis].labels : std::vector<std::string>();
  };
}

void MemorySource::keep_auxiliaries(const CallerArray& whole) {
  struct Owned {
    Owned(const CallerAuxiliary& auxiliary, const CallerArray& array)
        : data(auxiliary.positions.data), source(text_of_auxiliary(auxiliary.name), array, {}) {}

    std::shared_ptr<const void> data;
    MemorySource source;
  };
  for (const CallerAuxiliary& auxiliary : whole.auxiliaries) {
    if (auxiliary.axes.empty() || !auxiliary.positions.data) continue;
    const auto owned = std::make_shared<const Owned>(auxiliary, whole.array_of(auxiliary));
    auxiliaries_.push_back({auxiliary.name, auxiliary.axes, {owned, &owned->source}, auxiliary.positions.described});
  }
}

CallerArray MemorySource::join_shards(const CallerArray& own, bool as_is) {
  std::vector<Shard> shards;
  for (std::string& bytes : ranks_.gather(to_bytes(Shard::of(own))))
    shards.push_back(from_bytes<Shard>(std::move(bytes)));
  // A shard without rows has no say in the type, the shape and the coordinates.
  const auto has_rows = [](const Shard& shard) { return rows_of(shard.shape) > 0; };
  const auto leading = std::ranges::any_of(shards, has_rows) ? std::ranges::find_if(shards, has_rows) : shards.begin();
  std::vector<SharedCoordinate> coordinates = leading->coordinates;
  CallerArray whole{.values = {.type = leading->type, .shape = leading->shape, .gpu = leading->gpu},
                    .dimension_names = leading->dimension_names,
                    .units = leading->units,
                    .nan_is_missing = leading->nan_is_missing};
  for (const Shard& shard : shards) {
    const std::size_t rank = bounds_.size() - 1;
    if (has_rows(shard) && !can_join(*leading, shard)) {
      throw bad_input(
          "the shards of {} must agree in type and columns, but rank {} has {} ({}) and rank {} has {} ({})", name_,
          leading - shards.begin(), name_of(leading->type), fmt::join(leading->shape, ", "), rank, name_of(shard.type),
          fmt::join(shard.shape, ", "));
    }
    if (has_rows(shard) && !are_described_alike(*leading, shard, as_is)) {
      throw bad_input(
          "the shards of {} must agree in dimension names, units, coordinates and the meaning of NaN, but those of "
          "ranks {} and {} do not",
          name_, leading - shards.begin(), rank);
    }
    if (shard.has_mask && (has_rows(shard) || !has_rows(*leading))) whole.mask.emplace();
    if (has_rows(shard) && &shard != &*leading) {
      for (std::size_t i = 0; i < coordinates.size(); ++i) append_rows(coordinates[i], shard.coordinates[i]);
    }
    bounds_.push_back(std::min(bounds_.back() + rows_of(shard.shape), 2 * max_elements));
  }
  for (SharedCoordinate& each : coordinates) {
    if (each.is_along_rows() && std::ssize(each.labels) != bounds_.back()) each.labels.clear();  // some rank has none
    CallerAuxiliary joined{.name = each.name, .axes = each.axes, .missing = each.missing};
    joined.positions = owning(std::move(each));
    if (joined.name.empty()) {
      whole.coordinates.push_back(std::move(joined.positions));
    } else {
      whole.auxiliaries.push_back(std::move(joined));
    }
  }
  Shape& shape = whole.values.shape;
  if (shape.empty()) shape = {1};
  shape.front() = bounds_.back();
  return whole;
}

void MemorySource::read_own(const Region& region, void* to) const {
  values_.read(region, to);
  if (has_host_booleans_) {
    for (std::uint8_t& truth : std::span(static_cast<std::uint8_t*>(to), region.size())) truth = truth != 0 ? 1 : 0;
  }
  std::vector<std::uint8_t> mask(mask_ ? region.size() : 0);
  if (mask_) mask_->read(region, mask.data());
  if (const Index at = packing().unpack(to, region.size(), mask); at != no_index)
    throw packing().overflow_at(describe_element(own_rows().begin * schema_.columns() + region.element(at)));
}

void MemorySource::read(Range rows, std::span<const ColumnRun> runs, const Form& form, StridedView destination) const {
  const Index columns = schema_.columns();
  const Index bytes = size_of(packing().type());
  const Range own = own_rows();
  const Range borrowed{own.end, own.end + std::ssize(borrowed_) / (columns * bytes)};
  if (rows.begin < own.begin || rows.end > borrowed.end)
    throw failure("rank {} does not hold rows {} to {} of {}", ranks_.rank, rows.begin, rows.end - 1, name_);

  const auto deliver_from = [&](Range held, const ArrayReader& read_held) {
    const Range both = rows.overlap(held);
    if (both.size() == 0) return;
    const auto describe_held = [&](Index element) { return describe_element(held.begin * columns + element); };
    deliver({.packing = packing(), .columns = columns, .read = read_held, .describe = describe_held},
            both.shifted(-held.begin), runs, form, destination.from(both.begin - rows.begin, 0, form.type));
  };
  deliver_from(own, std::bind_front(&MemorySource::read_own, this));
  deliver_from(borrowed, [&](const Region& region, void* to) {
    MemoryReader(name_, {borrowed_.data(), packing().type(), {borrowed.size(), columns}}).read(region, to);
  });
}

InPlace MemorySource::in_place(Range elements) const {
  const Index first = own_rows().begin * schema_.columns();
  const bool is_own = elements.begin >= first && elements.end <= own_rows().end * schema_.columns();
  if (!is_own || is_masked_ || !absent_.empty() || !values_.is_dense()) return {};
  const MemoryArray& array = values_.array();
  const auto* data = static_cast<const std::byte*>(array.data) + (elements.begin - first) * size_of(array.type);
  if (has_host_booleans_ && !are_surely_zero_or_one(data, elements.size())) return {};
  return {.data = packing().missing().declared ? nullptr : data, .is_on_gpu = array.gpu >= 0, .data_unless_nan = data};
}

std::optional<GpuArray> MemorySource::on_gpu() const {
  if (values_.array().gpu < 0) return {};
  // An empty shard may have another type and other columns than the rest, and is never read.
  const Shape shape = schema_.shape.empty() ? Shape{1} : schema_.shape;
  const MemoryArray none{.shape = shape, .strides = Shape(shape.size())};
  const bool is_empty = own_rows().size() == 0;
  return GpuArray::of(is_empty ? none : values_.array(), mask_ && !is_empty ? &mask_->array() : nullptr, packing(),
                      absent_, own_rows(), bounds_.back());
}

void MemorySource::borrow_rows(Index count) const {
  const Index row_bytes = schema_.columns() * size_of(packing().type());
  const Index lent = own_rows().begin == 0 ? 0 : std::min(count, own_rows().size());
  const Buffer head = Buffer::host(std::max<Index>(lent * row_bytes, 1));
  if (lent * row_bytes > 0) read_own(Region::of_rows({0, lent}, schema_.columns()), head.data());
  const auto heads = ranks_.gather(std::string(head.data<char>(), lent * row_bytes));
  borrowed_.clear();
  for (std::size_t next = ranks_.rank + 1; next < heads.size() && own_rows().size() > 0; ++next)
    borrowed_ += heads[next].substr(0, count * row_bytes - borrowed_.size());
}

std::string MemorySource::describe_element(Index element) const {
  return name_ + " at " + describe_place(schema_.shape, element);
}

std::string MemorySource::describe(Index row, Index column) const {
  return describe_element(row * schema_.columns() + column);
}

ReadNotes MemorySource::notes(Range /*rows*/) const {
  ReadNotes notes;
  if (is_masked_) notes.missing.add("where its mask is true");
  if (nan_is_missing_) notes.missing.add("NaN");
  return notes;
}

void MemorySource::add_to(Fingerprint& fingerprint) const { fingerprint.add_text('\n' + key_); }

}  // namespace shardrun
