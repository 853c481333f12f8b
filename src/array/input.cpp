#include "array/input.hpp"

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

Input::Input(std::vector<std::unique_ptr<Stack>> stacks, const Selection& selection, const ReadOptions& options,
             Index cache_limit)
    : stacks_(std::move(stacks)),
      transposed_(selection.transpose),
      cache_limit_(cache_limit),
      form_{.refuses_nan = options.nan == NanPolicy::error} {
  const Stack& first = *stacks_.front();
  for (const auto& stack : stacks_) {
    if (rows_of(stack->shape()) != rows_of(first.shape())) {
      throw bad_input("INPUTs side by side must agree in rows, but {} has {} and {} has {}", first.name(),
                      rows_of(first.shape()), stack->name(), rows_of(stack->shape()));
    }
    first_columns_.push_back(std::min(first_columns_.back() + columns_of(stack->shape()), 2 * max_elements));
  }
  const Index rows = rows_of(first.shape());
  if (Int128{std::max<Index>(rows, 1)} * first_columns_.back() > max_elements)
    throw bad_input("{} has more than 2^54 values", name());
  select(selection, transposed_ ? Shape{first_columns_.back(), rows}
                                : (stacks_.size() == 1 ? first.shape() : Shape{rows, first_columns_.back()}));
  choose_form();

  std::string sources =
      fmt::format("{} {} {} {}:{}", options.raw, options.nan == NanPolicy::skip, transposed_, rows_.begin, rows_.end);
  for (const ColumnRun& run : selected_) sources += fmt::format(" {}:{}", run.columns.begin, run.columns.end);
  for (const long double value : options.missing) sources += fmt::format(" missing {:a}", value);
  for (const auto& stack : stacks_) sources += ' ' + stack->key();
  key_ = digest_of(sources);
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

void Input::choose_form() {
  // A column that is left out has no say in the type.
  std::vector<const Packing*> packings;
  for (std::size_t i = 0; i < stacks_.size(); ++i) {
    const Range own{first_columns_[i], first_columns_[i + 1]};
    const auto is_wanted = [&](const ColumnRun& run) { return run.columns.overlap(own).size() > 0; };
    if (count_of(shape_) > 0 && !(transposed_ ? is_wanted({rows_, 0}) : std::ranges::any_of(selected_, is_wanted)))
      continue;
    for (const Packing& packing : stacks_[i]->packings()) packings.push_back(&packing);
  }
  // Floats come first: int8 and uint8 each fit float16, though their own result type would not.
  std::ranges::sort(packings, std::greater(), &Packing::value_type);
  value_type_ = packings.front()->value_type();
  for (const Packing* packing : packings) value_type_ = promote(value_type_, packing->value_type());
  form_.type = value_type_;

  form_.missing = packings.front()->missing();
  const auto agrees = [&](const Packing* other) {
    return other->type() == value_type_ && other->missing() == form_.missing;
  };
  if (std::ranges::all_of(packings, agrees) ||
      std::ranges::none_of(packings, [](const Packing* one) { return one->missing().declared; }))
    return;
  if (!is_float(value_type_) && size_of(value_type_) < 8) form_.type = sized(Type::i8, 2 * size_of(value_type_));
  form_.missing = with_type(
      form_.type, []<class T>(T) { return Missing::as(is_float_v<T> ? Missing::reserved_nan<T>() : fill_value<T>()); });
}

Range Input::rows_of_stacks() const {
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
  return stacks_.size() == 1 ? stacks_.front()->name()
                             : fmt::format("the table from {} to {}", stacks_.front()->name(), stacks_.back()->name());
}

ChunkFacts Input::largest_chunks() const {
  ChunkFacts largest;
  for (const auto& stack : stacks_) {
    const ChunkFacts& own = stack->largest_chunks();
    largest.rows = std::max(largest.rows, own.rows);
    largest.span = std::max(largest.span, own.span);
    largest.interleaved += std::max<Index>(own.interleaved, 1);
  }
  return largest;
}

Index Input::least_tile_bytes() const {
  constexpr Index mebibyte = 1 << 20;
  const ChunkFacts chunks = largest_chunks();
  const Index reads = is_column_major() ? columns() : chunks.interleaved;
  const Index for_reads = std::min(reads, 4 * mebibyte / least_read_bytes) * least_read_bytes;
  if (stacks_.front()->is_one_array()) return for_reads;
  // Idle threads decode ahead only within a file. With a chunk a tile, each has its own however short the files are.
  return std::max(for_reads, static_cast<Index>(
                                 std::min<Int128>(Int128{chunks.rows} * chunks.span * size_of(type()), 32 * mebibyte)));
}

Index Input::least_ordered_tile_bytes(Index threads) const {
  if (!is_column_major()) return 0;
  // Each column takes a read of its own, which should bring many rows and yet leave some for every thread.
  const Index tile_rows = std::clamp<Index>(rows() / threads, 16, 128);
  constexpr Index most_values = Index{1} << 23;
  return std::min(std::min(columns(), most_values) * std::min(rows(), tile_rows), most_values) * size_of(type());
}

Index Input::rows_per_sweep_tile() const {
  const ChunkFacts largest = largest_chunks();
  const Index cached_values = cache_limit_ / 2 / size_of(type());
  const Index down_columns = rows() * largest.span;
  // Chunks leave the cache when their file closes.
  const bool columns_fit = down_columns <= cached_values && stacks_.front()->is_one_array();
  if (transposed_ || columns_fit || largest.rows * columns() >= down_columns) return 0;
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
  const std::size_t number = stack_of(column);
  const Stack& stack = *stacks_[number];
  const std::size_t part = stack.part_of(row);
  return stack.part(part)->describe(row - stack.rows_of_part(part).begin, column - first_columns_[number]);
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

void Input::read_rectangle(const Region& region, StridedView destination) const {
  const Index width = columns();
  const Range rows = Range{0, region.rows}.shifted(rows_.begin + region.first / width);
  const Range columns = Range{0, region.columns}.shifted(region.first % width);
  if (!transposed_) return read_table(rows, runs_of(columns), destination);
  for (const ColumnRun& run : runs_of(columns))
    read_table(run.columns, {{rows, 0}}, destination.from(0, run.place, type()).transposed());
}

void Input::read_table(Range rows, std::vector<ColumnRun> runs, StridedView destination) const {
  std::map<std::size_t, std::vector<ColumnRun>> by_stack;
  std::ranges::sort(runs, {}, [](const ColumnRun& run) { return run.columns.begin; });
  for (const ColumnRun& run : runs) {
    for (std::size_t i = stack_of(run.columns.begin); first_columns_[i] < run.columns.end; ++i) {
      const Range both = run.columns.overlap({first_columns_[i], first_columns_[i + 1]});
      if (both.size() > 0)
        by_stack[i].push_back({both.shifted(-first_columns_[i]), run.place + both.begin - run.columns.begin});
    }
  }
  for (const auto& [number, own_runs] : by_stack) {
    const Stack& stack = *stacks_[number];
    for (Index row = rows.begin; row < rows.end;) {
      const std::size_t part = stack.part_of(row);
      const Range both = rows.overlap(stack.rows_of_part(part));
      const auto open = stack.open(part);
      try {
        deliver(*open, both.shifted(-stack.rows_of_part(part).begin), own_runs, form_,
                destination.from(row - rows.begin, 0, type()));
      } catch (const Error&) {
        // A file that is rewritten while it is open looks damaged.
        open->part().for_each_file(&InputFile::require_unchanged);
        throw;
      }
      row = both.end;
    }
  }
}

}  // namespace shardrun
