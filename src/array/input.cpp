#include "array/input.hpp"

#include <map>

#include "array/units.hpp"
#include "core/error.hpp"
#include "kernels/output.hpp"

namespace shardrun {
namespace {

Range resolved(Range slice, Index length, const char* option, const std::string& name) {
  const Range range{slice.begin, slice.end == no_index ? length : slice.end};
  if (range.begin > length || range.end > length) {
    throw bad_input("--{} goes up to {}, but {} has only {} {}", option, std::max(range.begin, range.end - 1), name,
                    length, option);
  }
  return range;
}

}  // namespace

Input::Input(Sources sources, const Selection& selection, const ReadOptions& options, Index cache_limit)
    : sources_(std::move(sources)),
      transposed_(selection.transpose),
      cache_limit_(cache_limit),
      is_flattened_(transposed_ || sources_.size() > 1 || !selection.columns.empty()),
      form_{.refuses_nan = options.nan == NanPolicy::error} {
  const Source& first = *sources_.front();
  const Index rows = first.schema().rows();
  for (const auto& source : sources_) {
    if (source->schema().rows() != rows) {
      throw bad_input("INPUTs side by side must agree in rows, but {} has {} and {} has {}", first.name(), rows,
                      source->name(), source->schema().rows());
    }
    first_columns_.push_back(std::min(first_columns_.back() + source->schema().columns(), 2 * max_elements));
  }
  if (Int128{std::max<Index>(rows, 1)} * first_columns_.back() > max_elements)
    throw bad_input("{} has more than 2^54 values", name());
  select(selection, transposed_ ? Shape{first_columns_.back(), rows}
                                : (sources_.size() == 1 ? first.schema().shape : Shape{rows, first_columns_.back()}));
  choose_form();
  find_shards();

  std::string identity =
      fmt::format("{} {} {} {}:{}", options.raw, options.nan == NanPolicy::skip, transposed_, rows_.begin, rows_.end);
  for (const ColumnRun& run : selected_) identity += fmt::format(" {}:{}", run.columns.begin, run.columns.end);
  for (const long double value : options.missing) identity += fmt::format(" missing {:a}", value);
  for (const auto& source : sources_) identity += ' ' + source->key();
  key_ = digest_of(identity);
}

void Input::select(const Selection& selection, const Shape& table) {
  all_rows_ = rows_of(table);
  all_columns_ = columns_of(table);
  rows_ = resolved(selection.rows.value_or(Range{0, no_index}), all_rows_, "rows", name());
  Index width = 0;
  for (const Range slice : selection.columns.empty() ? std::vector{Range{0, no_index}} : selection.columns) {
    const Range columns = resolved(slice, columns_of(table), "columns", name());
    if (columns.size() > 0) selected_.push_back({columns, width});
    width += columns.size();
  }
  shape_ = selection.columns.empty() ? table : Shape{0, width};
  if (shape_.empty() && selection.rows) shape_ = {0};
  if (!shape_.empty()) shape_.front() = rows_.size();
}

void Input::find_shards() {
  for (const auto& source : sources_) {
    std::vector<Index> bounds = source->shard_bounds();
    if (bounds.empty()) continue;
    if (transposed_) throw bad_input("{} cannot be transposed, since each rank holds some of its rows", source->name());
    for (Index& row : bounds) row = std::clamp(row, rows_.begin, rows_.end) - rows_.begin;
    if (!shard_bounds_.empty() && bounds != shard_bounds_)
      throw bad_input("each rank must hold the same rows of {} as of the arrays beside it", source->name());
    shard_bounds_ = std::move(bounds);
  }
}

void Input::borrow_rows(Index count) const {
  for (const auto& source : sources_) source->borrow_rows(count);
}

void Input::choose_form() {
  // A column that is left out has no say in the type.
  std::vector<Packing>& packings = selected_packings_;
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    const Range own{first_columns_[i], first_columns_[i + 1]};
    const auto is_wanted = [&](const ColumnRun& run) { return run.columns.overlap(own).size() > 0; };
    if (count_of(shape_) > 0 && !(transposed_ ? is_wanted({rows_, 0}) : std::ranges::any_of(selected_, is_wanted)))
      continue;
    std::ranges::copy(sources_[i]->schema().packings, std::back_inserter(packings));
  }
  value_type_ = Schema{.packings = packings}.value_type();
  form_.type = value_type_;

  form_.missing = packings.front().missing();
  const auto agrees = [&](const Packing& other) {
    return other.type() == value_type_ && other.missing() == form_.missing;
  };
  if (std::ranges::all_of(packings, agrees) ||
      std::ranges::none_of(packings, [](const Packing& one) { return one.missing().declared; }))
    return;
  if (!is_float(value_type_) && size_of(value_type_) < 8) form_.type = sized(Type::i8, 2 * size_of(value_type_));
  form_.missing = with_type(
      form_.type, []<class T>(T) { return Missing::as(is_float_v<T> ? Missing::reserved_nan<T>() : fill_value<T>()); });
}

Range Input::rows_of_sources() const {
  if (!transposed_) return rows_;
  Range hull = selected_.empty() ? Range{} : selected_.front().columns;
  for (const ColumnRun& run : selected_)
    hull = {std::min(hull.begin, run.columns.begin), std::max(hull.end, run.columns.end)};
  return hull;
}

Index Input::columns_left_out() const {
  auto runs = selected_;
  std::ranges::sort(runs, {}, [](const ColumnRun& run) { return run.columns.begin; });
  Index left_out = 0;
  Index end = 0;
  for (const ColumnRun& run : runs) {
    left_out += std::max<Index>(run.columns.begin - end, 0);
    end = std::max(end, run.columns.end);
  }
  return left_out + all_columns_ - end;
}

std::string Input::name() const {
  return sources_.size() == 1
             ? sources_.front()->name()
             : fmt::format("the table from {} to {}", sources_.front()->name(), sources_.back()->name());
}

Schema Input::schema() const {
  const std::string& units = sources_.front()->schema().units;
  const bool agree = std::ranges::all_of(sources_, [&](const auto& source) {
    return declares_units(source->schema().units) && units_agree(source->schema().units, units);
  });
  return {.shape = shape_,
          .packings = selected_packings_,
          .units = agree ? units : "",
          .dimension_names = [this] { return dimension_names(); },
          .coordinate = std::bind_front(&Input::coordinate, this),
          .labels = std::bind_front(&Input::labels, this)};
}

std::vector<std::string> Input::dimension_names() const {
  std::vector<std::string> names = sources_.front()->schema().dimension_names();
  if (is_flattened_ && !has_one_column_axis()) names.resize(1);
  names.resize(shape_.size());
  if (transposed_) std::swap(names[0], names[1]);
  return names;
}

std::optional<Coordinate> Input::coordinate(std::size_t axis, Range indices) const {
  if (axis != (transposed_ ? 1 : 0) && is_flattened_ && !has_one_column_axis()) return {};
  if (sources_.front()->schema().shape.empty()) return {};
  const auto of_source = std::bind_front(sources_.front()->schema().coordinate, transposed_ ? 1 - axis : axis);
  if (axis == 0) return of_source(indices.shifted(rows_.begin));
  if (!is_flattened_ || indices.size() == 0) return of_source(indices);
  Coordinate joined;
  for (const ColumnRun& run : runs_of(indices)) {
    if (!joined.extend(of_source(run.columns))) return {};
  }
  return joined;
}

std::vector<std::string> Input::labels(std::size_t axis) const {
  if (axis != (transposed_ ? 1 : 0) && is_flattened_ && !has_one_column_axis()) return {};
  if (sources_.front()->schema().shape.empty()) return {};
  std::vector<std::string> all = sources_.front()->schema().labels(transposed_ ? 1 - axis : axis);
  if (all.empty() || (axis > 0 && !is_flattened_)) return all;
  std::vector<std::string> picked;
  for (const ColumnRun& run : axis == 0 ? std::vector{ColumnRun{rows_, 0}} : selected_)
    picked.insert(picked.end(), all.begin() + run.columns.begin, all.begin() + run.columns.end);
  return picked;
}

ReadHints Input::largest_chunks() const {
  ReadHints largest;
  for (const auto& source : sources_) {
    const ReadHints& own = source->hints();
    largest.chunk_rows = std::max(largest.chunk_rows, own.chunk_rows);
    largest.chunk_span = std::max(largest.chunk_span, own.chunk_span);
    largest.interleaved += std::max<Index>(own.interleaved, 1);
  }
  return largest;
}

Index Input::least_tile_bytes() const {
  constexpr Index mebibyte = 1 << 20;
  const ReadHints chunks = largest_chunks();
  const Index reads = is_column_major() ? columns() : chunks.interleaved;
  const Index for_reads = std::min(reads, 4 * mebibyte / least_read_bytes) * least_read_bytes;
  if (sources_.front()->hints().is_one_array) return for_reads;
  // Idle threads decode ahead only within a file. With a chunk a tile, each has its own however short the files are.
  return std::max(for_reads, static_cast<Index>(std::min<Int128>(
                                 Int128{chunks.chunk_rows} * chunks.chunk_span * size_of(type()), 32 * mebibyte)));
}

Index Input::most_tile_bytes() const {
  constexpr Index decoded_bytes_a_tile = 4 << 20;
  const ReadHints& hints = sources_.front()->hints();
  if (hints.decoded_per_value < 16 || is_flattened_) return no_index;
  return std::max(decoded_bytes_a_tile / hints.decoded_per_value,
                  std::max<Index>(hints.chunk_rows * hints.chunk_span, 1) * size_of(type()));
}

Index Input::least_ordered_tile_bytes(Index threads) const {
  if (!is_column_major()) return 0;
  // Each column takes a read of its own, which should bring many rows and yet leave some for every thread.
  const Index tile_rows = std::clamp<Index>(rows() / threads, 16, 128);
  constexpr Index most_values = Index{1} << 23;
  return std::min(std::min(columns(), most_values) * std::min(rows(), tile_rows), most_values) * size_of(type());
}

Index Input::rows_per_sweep_tile() const {
  const ReadHints largest = largest_chunks();
  const Index cached_values = cache_limit_ / 2 / size_of(type());
  const Index down_columns = rows() * largest.chunk_span;
  // Chunks leave the cache when their file closes.
  const bool columns_fit = down_columns <= cached_values && sources_.front()->hints().is_one_array;
  if (transposed_ || columns_fit || largest.chunk_rows * columns() >= down_columns) return 0;
  return std::max<Index>(1, cached_values / std::max<Index>(columns(), 1));
}

std::vector<ColumnRun> Input::runs_of(Range columns) const {
  std::vector<ColumnRun> runs;
  auto run = std::ranges::upper_bound(selected_, columns.begin, {}, &ColumnRun::place) - 1;
  for (; run != selected_.end() && run->place < columns.end; ++run) {
    const Range both = columns.overlap({run->place, run->place + run->columns.size()});
    runs.push_back({both.shifted(run->columns.begin - run->place), both.begin - columns.begin});
  }
  return runs;
}

std::string Input::describe(Index element) const {
  Index row = rows_.begin + element / columns();
  Index column = runs_of({element % columns(), element % columns() + 1}).front().columns.begin;
  if (transposed_) std::swap(row, column);
  const std::size_t number = source_of(column);
  return sources_[number]->describe(row, column - first_columns_[number]);
}

View Input::read(const Region& region, void* to) const {
  const Index width = columns();
  const auto destination = [&](Index offset, Index row_step) {
    return StridedView{static_cast<std::byte*>(to) + offset * size_of(type()), row_step, 1};
  };
  if (region.size() > 0 && !region.is_one_run()) {
    read_rectangle(region, destination(0, region.columns));
  } else {
    // The end of a row, whole rows, and the start of a row.
    for (Index done = 0; done < region.size();) {
      const Index column = (region.first + done) % width;
      const Index columns = std::min(width - column, region.size() - done);
      const Index rows = columns == width ? (region.size() - done) / width : 1;
      read_rectangle({region.first + done, rows, columns, width}, destination(done, columns));
      done += rows * columns;
    }
  }
  return {to, type(), region.rows, region.columns, missing()};
}

View Input::read_transposed(const Region& region, void* to) const {
  read_rectangle(region, {static_cast<std::byte*>(to), 1, region.rows});
  return {to, type(), region.columns, region.rows, missing()};
}

std::vector<long double> Input::read_numbers(const Region& region) const {
  std::vector<std::int64_t> buffer(region.size());
  return numbers_in(read(region, buffer.data()));
}

InPlace Input::in_place(const Region& region) const {
  if (is_flattened_ || !region.is_one_run() || region.size() == 0) return {};
  InPlace found = sources_.front()->in_place(Range{0, region.size()}.shifted(rows_.begin * columns() + region.first));
  if (form_.refuses_nan && is_float(type())) found.data = nullptr;
  return found;
}

std::optional<GpuArray> Input::on_gpu() const {
  std::optional<GpuArray> array = sources_.size() == 1 ? sources_.front()->on_gpu() : std::nullopt;
  if (!array || selected_.size() != 1) return {};
  if (form_.refuses_nan) array->refuse_nan();
  const Range columns = selected_.front().columns;
  const bool is_matrix = array->has_shape({sources_.front()->schema().rows(), sources_.front()->schema().columns()});
  if (is_matrix) {
    if (transposed_) array->permute(std::array<std::size_t, 2>{1, 0});
    array->narrow(1, columns);
  } else if (transposed_ || columns.size() < all_columns_) {
    return {};
  }
  if (rows_.size() == all_rows_) return array;
  if (!is_matrix && !array->has_shape(sources_.front()->schema().shape)) return {};
  array->narrow(0, rows_);
  return array;
}

void Input::read_rectangle(const Region& region, StridedView destination) const {
  if (region.size() == 0) return;
  const Index width = columns();
  const ColumnRun run{Range{0, region.columns}.shifted(region.first % width), 0};
  if (run.columns.end > width || (region.rows > 1 && region.stride != width))
    throw failure("a read of {} is neither one run nor a rectangle of its rows and columns", name());
  read_runs(Range{0, region.rows}.shifted(region.first / width), {&run, 1}, destination);
}

void Input::read_runs(Range rows, std::span<const ColumnRun> runs, StridedView destination) const {
  std::vector<ColumnRun> own;
  for (const ColumnRun& run : runs) {
    for (const ColumnRun& part : runs_of(run.columns)) own.push_back({part.columns, run.place + part.place});
  }
  rows = rows.shifted(rows_.begin);
  if (!transposed_) return read_table(rows, std::move(own), destination);
  for (const ColumnRun& run : own)
    read_table(run.columns, {{rows, 0}}, destination.from(0, run.place, type()).transposed());
}

void Input::read_table(Range rows, std::vector<ColumnRun> runs, StridedView destination) const {
  std::map<std::size_t, std::vector<ColumnRun>> by_source;
  std::ranges::sort(runs, {}, [](const ColumnRun& run) { return run.columns.begin; });
  for (const ColumnRun& run : runs) {
    for (std::size_t i = source_of(run.columns.begin); first_columns_[i] < run.columns.end; ++i) {
      const Range both = run.columns.overlap({first_columns_[i], first_columns_[i + 1]});
      if (both.size() > 0)
        by_source[i].push_back({both.shifted(-first_columns_[i]), run.place + both.begin - run.columns.begin});
    }
  }
  for (const auto& [number, own_runs] : by_source) sources_[number]->read(rows, own_runs, form_, destination);
}

}  // namespace shardrun
