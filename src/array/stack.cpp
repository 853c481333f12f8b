#include "array/stack.hpp"

#include <fmt/ranges.h>

#include "array/auxiliary.hpp"
#include "array/units.hpp"

namespace shardrun {
namespace {

// The lengths above one of the axes after the first.
Shape long_axes_of(const Shape& shape) {
  Shape lengths(shape.begin() + (shape.empty() ? 0 : 1), shape.end());
  std::erase(lengths, 1);
  return lengths;
}

void note_member(const Part& part, ChunkCache& cache) {
  const auto mark = part.path.rfind('#');
  if (mark == std::string::npos || !part.stored.views.empty() || part.stored.chunks.rows == 0) return;
  cache.members[part.file + ":" + part.path.substr(0, mark)][part.path.substr(mark + 1)] =
      count_of(part.shape) * size_of(part.packing.stored_type());
}

void deliver_part(const OpenPart& open, const std::optional<Recoding>& recoding, Range rows,
                  std::span<const ColumnRun> runs, const Form& form, StridedView destination) {
  const Part& part = open.part();
  const auto read = [&](const Region& region, void* to) {
    open.read(region, to);
    if (recoding) recoding->overwrite(part, to, region.size());
  };
  const StoredMatrix matrix{.packing = recoding ? recoding->packing : part.packing,
                            .columns = part.stored_columns(),
                            .chunk_span = part.stored.chunks.span,
                            .read = read,
                            .describe = [&](Index element) { return part.describe_stored(element); }};
  if (!part.is_reversed) return deliver(matrix, rows, runs, form, destination);
  const ColumnRun rows_as_columns{rows, 0};
  for (const ColumnRun& run : runs) {
    // Beyond two axes, neighbouring columns are not neighbouring stored rows.
    const Index step = part.shape.size() == 2 ? run.columns.size() : 1;
    for (Index column = 0; column < run.columns.size(); column += step) {
      const Index first = part.stored_row_of(run.columns.begin + column);
      deliver(matrix, {first, first + step}, {&rows_as_columns, 1}, form,
              destination.from(0, run.place + column, form.type).transposed());
    }
  }
}

}  // namespace

Stack::Stack(std::string text, PackedList<Part> parts, ChunkCache& cache, TimeField field)
    : Source(std::move(text)), parts_(std::move(parts)), cache_(cache) {
  std::optional<Part> leading;
  std::string identities;
  for (const Part& part : parts_) {
    identities += '\n' + part.path;
    part.for_each_file([&](const InputFile& file) {
      fmt::format_to(std::back_inserter(identities), "\n{} {} {} {}", file.bytes, file.modified_nanoseconds,
                     file.sample_checksum, file.path);
    });
    note_member(part, cache);
    if (!part.is_skipped && (!leading || (leading->rows() == 0 && part.rows() > 0))) {
      leading = part;
      leading_part_ = std::ssize(first_rows_) - 1;
      schema_.shape = part.shape;
    }
    if (part.rows() > 0) {
      join_shape(*leading, part);
      note_values_of(part);
    }
    first_rows_.push_back(std::min(first_rows_.back() + part.rows(), 2 * max_elements));
  }
  key_ = digest_of(identities);
  hints_.is_column_major = leading->is_reversed;
  schema_.dimension_names = [this] { return axes().names(); };
  schema_.labels = [this](std::size_t axis) { return axes().labels(axis); };
  schema_.coordinate = std::bind_front(&Stack::coordinate, this);
  if (schema_.packings.empty()) note_values_of(*leading);
  if (dates_.clash()) schema_.units.clear();
  if (dates_.need_conversion()) {
    recoding_ = Recoding::to_scale(dates_.scale());
    schema_.units = dates_.scale().units;
  }
  if (field != nullptr) recoding_ = Recoding::to_field(field);
  if (recoding_) schema_.packings = {recoding_->packing};
  if (hints_.chunk_shape.size() != schema_.shape.size()) hints_.chunk_shape.clear();
  if (parts_.size() == 1) {
    name_ = leading->name();
    return;
  }
  if (schema_.shape.empty()) schema_.shape = {1};
  schema_.shape.front() = first_rows_.back();
}

void Stack::note_values_of(const Part& part) {
  const Packing& own = part.packing;
  const auto is_alike = [&](const Packing& other) {
    return other.stored_type() == own.stored_type() && other.value_type() == own.value_type() &&
           other.type() == own.type() && other.missing() == own.missing();
  };
  if (std::ranges::none_of(schema_.packings, is_alike)) schema_.packings.push_back(own);
  dates_.add(part);
  // Files that differ in units have none between them.
  const std::string& units = part.stored.conventions.units;
  differ_in_units_ |= !units_agree(schema_.units, units);
  if (differ_in_units_ || schema_.units.empty()) schema_.units = differ_in_units_ ? "" : units;
  arrays_ += std::max<Index>(part.stored.sources.size(), 1);
  hints_.is_one_array = arrays_ == 1;
  const ChunkFacts& chunks = part.stored.chunks;
  if (chunks.shape.size() == part.shape.size()) {
    Shape& largest = hints_.chunk_shape;
    largest.resize(std::max(largest.size(), chunks.shape.size()));
    for (std::size_t axis = 0; axis < chunks.shape.size(); ++axis) {
      const Index length = chunks.shape[part.is_reversed ? chunks.shape.size() - 1 - axis : axis];
      largest[axis] = std::max({largest[axis], std::min(length, part.shape[axis]), Index{1}});
    }
  }
  if (part.is_reversed) return;
  hints_.chunk_rows = std::max(hints_.chunk_rows, chunks.rows);
  hints_.chunk_span = std::max(hints_.chunk_span, chunks.span);
  hints_.interleaved = std::max(hints_.interleaved, chunks.interleaved);
}

void Stack::join_shape(const Part& leading, const Part& part) {
  if (part.columns() != leading.columns()) {
    throw bad_input("files joined by rows must agree in columns, but {} has {} and {} has {}", leading.name(),
                    leading.columns(), part.name(), part.columns());
  }
  // With as many columns in other axes, the same column would mean different things in each file.
  const Shape own = long_axes_of(part.shape);
  if (own == long_axes_of(schema_.shape)) return;
  if (own.size() > 1 && long_axes_of(schema_.shape).size() > 1) {
    throw bad_input("files joined by rows must agree in columns, but {} is ({}) and {} is ({})", leading.name(),
                    fmt::join(leading.shape, ", "), part.name(), fmt::join(part.shape, ", "));
  }
  schema_.shape = {0, leading.columns()};
}

void Stack::for_each_share(Range rows, const std::function<void(Index, Range, Index)>& visit) const {
  for (Index row = rows.begin; row < rows.end;) {
    const Index part = part_of(row);
    const Range both = rows.overlap(rows_of_part(part));
    visit(part, both.shifted(-first_rows_[part]), row - rows.begin);
    row = both.end;
  }
}

void Stack::read(Range rows, std::span<const ColumnRun> runs, const Form& form, StridedView destination) const {
  for_each_share(rows, [&](Index part, Range own_rows, Index before) {
    const auto open = open_.get(part, [&] { return std::make_shared<const OpenPart>(lookup_[part], cache_); });
    try {
      deliver_part(*open, recoding_, own_rows, runs, form, destination.from(before, 0, form.type));
    } catch (const Error&) {
      // A file that is rewritten while it is open looks damaged.
      open->part().for_each_file(&InputFile::require_unchanged);
      throw;
    }
  });
}

std::string Stack::describe(Index row, Index column) const {
  const Index part = part_of(row);
  return lookup_[part]->describe(row - first_rows_[part], column);
}

const JoinedAxes& Stack::axes() const {
  std::call_once(has_axes_, [&] { axes_.emplace(parts_, leading_part_, schema_.shape, cache_); });
  return *axes_;
}

std::optional<Coordinate> Stack::coordinate(std::size_t axis, Range indices) const {
  if (axis > 0) return axes().coordinate(axis, indices);
  std::optional<Coordinate> joined = axes().row_scale();
  if (!joined) return {};
  for_each_share(indices, [&](Index part, Range own_rows, Index) {
    const auto positions = axes().row_positions(part, own_rows);
    joined->values.insert(joined->values.end(), positions.begin(), positions.end());
  });
  return joined;
}

ReadNotes Stack::notes(Range rows) const {
  ReadNotes notes;
  std::string last_file;
  std::string last_path;
  Index number = 0;
  for (const Part& part : parts_) {
    const Range own_rows = rows_of_part(number++);
    // A pattern gives several data sets of one file in a row.
    const bool is_same_file = part.file == last_file && part.path != last_path;
    if (part.is_skipped) {
      notes.skipped.add(part.file);
      ++notes.skipped_files;
    } else {
      notes.files += is_same_file ? 0 : 1;
      ++notes.datasets;
      last_file = part.file;
      last_path = part.path;
    }
    if (part.rows() == 0) continue;
    const StoredArray& stored = part.stored;
    notes.missing.add(stored.conventions.missing_rules);
    if (part.mask)
      notes.missing.add(part.mask->holds_null_flags ? "nulls" : fmt::format("where {} is true", part.mask->path));
    notes.not_applied.add(stored.conventions.not_applied);
    notes.padding += part.padding();
    notes.virtual_sources += stored.sources.size();
    notes.has_gaps |= stored.chunks.has_gaps;
    notes.unwritten_chunks += stored.chunks.unwritten;
    const Range wanted = own_rows.overlap(rows);
    if (!stored.chunks.is_uncounted || wanted.size() <= 0) continue;
    if (stored.views.empty()) {
      notes.unwritten_chunks +=
          format_of(stored).count_unwritten_chunks(stored, wanted.shifted(-own_rows.begin), cache_);
    } else {
      notes.not_applied.add("the search of its large virtual sources for chunks that were never written");
    }
  }
  return notes;
}

std::vector<Auxiliary> Stack::auxiliaries() const {
  return auxiliaries_beside(*lookup_[leading_part_], schema_, cache_);
}

void Stack::for_each_part(const std::function<void(const Part&)>& visit) const { std::ranges::for_each(parts_, visit); }

void Stack::add_to(Fingerprint& fingerprint) const {
  for (const Part& part : parts_) {
    fingerprint.add_text('\n' + part.path);
    fingerprint.add_files_of(part);
  }
  // What was computed from the unconverted numbers must be computed again.
  if (recoding_) fingerprint.add_text("\ndates in " + schema_.units);
}

}  // namespace shardrun
