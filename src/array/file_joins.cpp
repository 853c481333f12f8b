#include "array/file_joins.hpp"

#include <fmt/ranges.h>

#include <set>

#include "array/calendar.hpp"
#include "array/coordinates.hpp"
#include "array/joined_dates.hpp"
#include "array/joins.hpp"
#include "array/repeated_rows.hpp"
#include "array/text_cursor.hpp"
#include "array/units.hpp"

namespace shardrun {
namespace {

constexpr std::string_view joined_files = "files joined by rows";

// Something that a file declares, and the first one that did.
struct Declared {
  std::string text;
  std::string by;
};

// One axis of one part.
struct PartAxis {
  Index part = no_index;
  std::size_t axis = 0;
};

// The first part to give an axis a coordinate, or labels, and the digests that have been seen since.
struct Digests {
  PartAxis first;
  std::set<std::uint64_t> seen;
};

bool is_time(const std::string& name, const Coordinate& coordinate) {
  const auto has = [&](const char* attribute, const char* value) {
    const auto found = coordinate.attributes.find(attribute);
    return found != coordinate.attributes.end() && found->second == value;
  };
  return are_dates(coordinate.units) || lower_case(name) == "time" || has("axis", "T") ||
         has("standard_name", "time") || (name == "t" && conversion_factor(coordinate.units, "s"));
}

std::string dimensions_text(const Part& part) {
  std::vector<std::string> names;
  for (const AxisSummary& axis : part.summary->axes) names.push_back(axis.name.empty() ? "unnamed" : axis.name);
  return fmt::format("({})", fmt::join(names, ", "));
}

// Takes the parts in order.
class JoinCheck {
 public:
  void add(const Part& part, Index number) {
    check_units(part);
    if (!part.summary || part.shape.empty()) return;
    auto& long_axes =
        long_axes_[std::count_if(part.shape.begin() + 1, part.shape.end(), [](Index n) { return n != 1; })];
    auto& short_axes = short_axes_[part.shape.size()];
    std::size_t next = 0;
    for (std::size_t axis = 0; axis < part.shape.size(); ++axis) {
      // An axis of length one may be absent from other files, so the longer ones are matched by their order.
      Axis& slot = axis == 0 ? rows_ : (part.shape[axis] == 1 ? short_axes[axis] : long_axes[next++]);
      const AxisSummary& own = part.summary->axes[axis];
      check_name(slot, own.name, part);
      note_digest(slot.coordinates, own.coordinate_digest, {number, axis});
      note_digest(slot.labels, own.labels_digest, {number, axis});
    }
    if (part.summary->rows) check_time(part);
  }

  // The axes whose digests differ, though their values may only differ by rounding.
  const std::vector<std::pair<PartAxis, PartAxis>>& doubts() const { return doubts_; }

 private:
  struct Axis {
    std::string name;
    Declared dimensions;  // of the first part that named it
    Digests coordinates;
    Digests labels;
  };

  void check_units(const Part& part) {
    const std::string& units = part.stored.conventions.units;
    if (!declares_units(units)) return;
    if (!units_) units_ = Declared{units, part.name()};
    const bool has_dates = are_dates(units_->text);
    if (has_dates && !dates_.add(part)) {
      throw disagreement(joined_files,
                         fmt::format("how they count time, but {} is in {} and {} is in {}", units_->by,
                                     dates_.scale().scale_text(), part.name(), part.scale().scale_text()));
    }
    if (has_dates || units_agree(units_->text, units)) return;
    throw disagreement(joined_files, fmt::format(R"(units, but {} has "{}" and {} has "{}")", units_->by, units_->text,
                                                 part.name(), units));
  }

  static void check_name(Axis& slot, const std::string& name, const Part& part) {
    if (name.empty() || name == slot.name) return;
    if (!slot.name.empty()) {
      throw disagreement(joined_files,
                         fmt::format("dimension names and their order, but {} has {} and {} has {}", slot.dimensions.by,
                                     slot.dimensions.text, part.name(), dimensions_text(part)));
    }
    slot.name = name;
    slot.dimensions = {dimensions_text(part), part.name()};
  }

  void note_digest(Digests& known, std::uint64_t digest, PartAxis own) {
    if (digest == 0 || !known.seen.insert(digest).second) return;
    if (known.seen.size() == 1) {
      known.first = own;
    } else {
      doubts_.emplace_back(known.first, own);
    }
  }

  void check_time(const Part& part) {
    const RowPositions& positions = *part.summary->rows;
    const std::string& name = part.summary->axes.front().name;
    if (!is_time(name, positions.kept) || std::isnan(positions.least)) return;
    Coordinate ends = positions.kept.part({});
    ends.values = {positions.least, positions.greatest};
    if (latest_) {
      Coordinate before = *latest_;
      if (!before.convert_to(ends.units, ends.calendar)) {
        throw disagreement(joined_files,
                           fmt::format("how they count time, but {} is in {} in {} and in {} in {}", name,
                                       before.scale_text(), latest_part_, ends.scale_text(), part.name()));
      }
      // A time that one file has as float32 and the other as float64 is the same time.
      if (ends.values[0] <= rounded_to(ends.type, before.values[1]) ||
          (latest_->type == Type::f32 && before.type == Type::f32 &&
           rounded_to(Type::f32, ends.values[0]) <= before.values[1])) {
        const bool overlaps = ends.values[1] >= before.values[0];
        throw bad_input(
            "time must increase from one file to the next, but {} runs from {} to {} in {}, and then from {} to {} in "
            "{}; {}, or --join as-is lines them up by position",
            name.empty() ? "it" : name, latest_->text_at(0), latest_->text_at(1), latest_part_, ends.text_at(0),
            ends.text_at(1), part.name(),
            overlaps ? "leave out the file that overlaps" : "name the files in order, in braces or in an @list");
      }
    }
    latest_ = std::move(ends);
    latest_part_ = part.name();
  }

  std::optional<Declared> units_;
  JoinedDates dates_;
  Axis rows_;
  // Files with other numbers of axes are joined as a table, so only those with as many are compared.
  std::map<std::size_t, std::map<std::size_t, Axis>> long_axes_;
  std::map<std::size_t, std::map<std::size_t, Axis>> short_axes_;
  std::vector<std::pair<PartAxis, PartAxis>> doubts_;
  std::optional<Coordinate> latest_;  // the least and the greatest time of the last part that has times
  std::string latest_part_;
};

LinedUpAxis line_up(const Part& part, std::size_t axis, ChunkCache& cache) {
  const PartAxes axes(part, cache);
  const auto array = axes.coordinate(axis);
  return {.owner = part.name(),
          .name = axes.name(axis),
          .length = part.shape[axis],
          .coordinate = [array](Range indices) { return array ? std::optional(array->read(indices)) : std::nullopt; },
          .labels = array ? std::vector<std::string>() : axes.labels(axis)};
}

}  // namespace

void require_joinable(const PackedList<Part>& parts, const OpenerPool& openers, ChunkCache& cache) {
  RepeatedRows repeated(parts);
  JoinCheck check;
  // Rows that come twice also overlap in time, but that is not the cause.
  std::optional<Error> fault;
  Index number = 0;
  for (const Part& part : parts) {
    try {
      if (part.rows() > 0) repeated.add(part, number);
      if (part.rows() > 0 && !fault) check.add(part, number);
    } catch (const Error& error) {
      fault = error;
    }
    ++number;
  }
  repeated.require_none();
  if (fault) throw Error(*fault);
  if (check.doubts().empty()) return;

  const PackedList<Part>::Lookup lookup(parts);
  std::map<std::pair<Index, std::size_t>, LinedUpAxis> firsts;
  openers.share_out(std::ssize(check.doubts()), [&](Range share) {
    for (const auto& [first, other] : std::span(check.doubts()).subspan(share.begin, share.size())) {
      const auto [kept, is_new] = firsts.try_emplace({first.part, first.axis});
      if (is_new) kept->second = line_up(*lookup[first.part], first.axis, cache);
      require_same_coordinates(kept->second, line_up(*lookup[other.part], other.axis, cache), joined_files);
    }
    return std::string();
  });
}

}  // namespace shardrun
