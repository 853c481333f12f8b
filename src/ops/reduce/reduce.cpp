#include "core/text.hpp"
#include "ops/common/operation.hpp"
#include "ops/reduce/figures.hpp"
#include "ops/reduce/line_statistics.hpp"

namespace shardrun {
namespace {

struct ReduceOptions {
  std::vector<Stat> stats;
  Axis axis = Axis::all;
};

// Each is returned once, in the order asked for.
std::vector<Stat> parse_stats(const std::string& list) {
  const auto offered = std::span(stat_names).first(static_cast<std::size_t>(Stat::sos));
  std::vector<Stat> stats;
  for (const std::string& name : split_list(list)) {
    const auto stat = static_cast<Stat>(parse_name(name, offered));
    if (std::ranges::find(stats, stat) == stats.end()) stats.push_back(stat);
  }
  return stats;
}

std::string canonical_stats(const std::string& list) {
  std::string names;
  for (const Stat stat : parse_stats(list)) names += fmt::format("{}{}", names.empty() ? "" : ",", name_of(stat));
  return names;
}

// More values than this for each statistic go only to the file.
constexpr Index most_printed_lines = 1 << 16;

// Formatting more values than this takes longer than computing them, so it is done only for --json or without an
// output file. The output's attribute `result` never holds more.
constexpr Index most_summarized_lines = 256;

Target target_for(Stat stat, const Input& input, Axis axis) {
  const bool may_be_empty = input.missing().declared || Plan::line_length(input.shape(), axis) == 0;
  const auto target = [&](Type type, bool may_be_undefined) {
    const Index lines = Plan::line_count(input.shape(), axis);
    Target made =
        Target::of(std::string(name_of(stat)), type, axis == Axis::all ? Shape{} : Shape{lines}, may_be_undefined);
    made.by_column = axis == Axis::down_columns;
    made.printed = lines <= most_printed_lines;
    return made;
  };
  switch (stat) {
    case Stat::sum:
    case Stat::sumsq: return target(widest(input.value_type()), false);
    case Stat::count:
    case Stat::missing: return target(Type::i64, false);
    case Stat::argmin:
    case Stat::argmax: return target(Type::i64, may_be_empty);
    case Stat::min:
    case Stat::max:
      // A narrow integer type may have no value to spare for the _FillValue.
      return target(input.missing().declared && !is_float(input.type()) ? widest(input.value_type()) : input.type(),
                    may_be_empty);
    default: return target(Type::f64, may_be_empty);
  }
}

// The rows or columns that have no value at all, in order. Their statistics are undefined, which JSON shows as null,
// while a NaN in any other line is a true result.
using EmptyLines = std::vector<Index>;

EmptyLines empty_lines_of(const std::vector<std::int64_t>& counts) {
  EmptyLines lines;
  for (Index line = 0; line < std::ssize(counts); ++line) {
    if (counts[line] == 0) lines.push_back(line);
  }
  return lines;
}

// Where the empty lines are not known, every fill value is taken for undefined.
Json json_of(const DatasetSpec& spec, const std::vector<std::int64_t>& words, const EmptyLines* empty_lines) {
  Json values = Json::array();
  with_type(spec.type, [&]<class T>(T) {
    for (Index line = 0; line < count_of(spec.shape); ++line) {
      T value{};
      std::memcpy(&value, reinterpret_cast<const std::byte*>(words.data()) + line * sizeof(T), sizeof(T));
      if (spec.fill_bits && (empty_lines != nullptr ? std::ranges::binary_search(*empty_lines, line)
                                                    : bits_of(value) == *spec.fill_bits)) {
        values.push_back(nullptr);
      } else if constexpr (is_float_v<T>) {
        values.push_back(json_number(static_cast<double>(value)));
      } else {
        values.push_back(value);
      }
    }
  });
  return spec.shape.empty() ? values.front() : values;
}

// What a step that is skipped would have printed if it had run.
Json recall_result(const Step& step, std::span<const Target> targets, const Attributes& attributes) {
  const Shape& shape = targets.front().spec.shape;
  if (count_of(shape) <= most_summarized_lines) {
    if (Json stored = stored_result(attributes); !stored.empty()) return stored;
  } else if (!step.json || !targets.front().printed) {
    return {{"shape", shape}};
  }
  const auto empty_lines = attribute_or_empty<EmptyLines>(attributes, "empty_lines");
  Json result;
  for (const Target& target : targets) {
    result[target.spec.name] = json_of(target.spec, read_back(step.output, target.spec),
                                       attributes.contains("empty_lines") ? &empty_lines : nullptr);
  }
  return result;
}

Computation prepare_reduce(Context& context) {
  const Step& step = context.step;
  const auto& options = step.options<ReduceOptions>();
  const Input& input = context.open_table();
  std::vector<Stat> stats = options.stats;
  std::vector<Target> targets;
  targets.reserve(stats.size() + 1);
  for (const Stat stat : stats) targets.push_back(target_for(stat, input, options.axis));
  const bool printed = targets.front().printed;
  if (!printed && !context.results.are_kept()) {
    throw bad_input("{} values a statistic are too many to print; write them with -o",
                    count_of(targets.front().spec.shape));
  }
  // Only the count tells an undefined value from a NaN.
  const auto count_at = static_cast<std::size_t>(std::ranges::find(stats, Stat::count) - stats.begin());
  if (printed && count_at == stats.size()) {
    stats.push_back(Stat::count);
    targets.push_back(target_for(Stat::count, input, options.axis));
    targets.back().written = false;
  }
  targets = context.results.declare(targets);

  const Shape shape = targets.front().spec.shape;
  const bool is_long = count_of(shape) > most_summarized_lines;
  const auto empty_lines = std::make_shared<EmptyLines>();
  const auto compute = [=, &step, &options, &input](Executor& executor, Journal& journal) -> Json {
    write_line_statistics(executor, journal, input, options.axis, stats, targets);
    if (!printed || journal.horizon().row != no_index) return {{"shape", shape}};
    Results& results = *targets.front().results;
    *empty_lines = empty_lines_of(results.collect(targets[count_at]));
    if (is_long && !step.json && results.are_kept()) return {{"shape", shape}};
    Json result;
    for (const Target& target : std::span(targets).first(options.stats.size()))
      result[target.spec.name] = json_of(target.spec, results.collect(target), empty_lines.get());
    return result;
  };
  const auto amend = [=](Attributes& attributes) {
    if (is_long) attributes["result"] = text_of({{"shape", shape}});
    if (is_long && printed) attributes["empty_lines"] = *empty_lines;
  };
  const auto recall = [=, &step, &options](const Attributes& attributes) {
    return recall_result(step, std::span(targets).first(options.stats.size()), attributes);
  };
  Needs needs;
  for (const Stat stat : stats) needs.include(stat);
  if (options.axis == Axis::all && needs.positions) context.note_row_order(input);
  return {
      .compute = compute, .keeps_column_states = options.axis == Axis::down_columns, .amend = amend, .recall = recall};
}

// The number that a selected column or row has in the input.
Index selected_index(const Step& step, Index place) {
  if (step.options<ReduceOptions>().axis == Axis::along_rows)
    return place + step.selection.rows.value_or(Range{}).begin;
  for (const Range run : step.selection.columns) {
    if (place < run.size()) return run.begin + place;
    place -= run.size();
  }
  return place;
}

// Along an axis there is a line for each column or row. The list is cut short if the output holds it.
std::string summarize_reduce(const Step& step, const Json& statistics) {
  if (statistics.empty() || !statistics.front().is_array() || statistics.contains("shape"))
    return list_values(step, statistics);
  constexpr std::size_t most_listed = 12;
  const std::size_t count = statistics.front().size();
  const std::size_t shown = step.output.empty() ? count : std::min(count, most_listed);
  Table table{{step.options<ReduceOptions>().axis == Axis::down_columns ? "column" : "row"}};
  for (std::size_t i = 0; i < shown; ++i)
    table.push_back({std::to_string(selected_index(step, static_cast<Index>(i)))});
  for (const auto& [name, values] : statistics.items()) {
    table.front().push_back(name);
    for (std::size_t i = 0; i < shown; ++i) table[i + 1].push_back(value_text(values[i]));
  }
  return aligned(table) + (shown < count ? fmt::format("... and {} more\n", count - shown) : "");
}

}  // namespace

Operation reduce_operation() {
  const ValueType<std::vector<Stat>> stats{{ValueKind::list, "LIST", canonical_stats}, parse_stats};
  const Options own{option("stats", &ReduceOptions::stats, stats,
                           "any of the defaults and sumsq, var, std, argmin, argmax", "sum,min,max,mean,count,missing"),
                    axis_option(&ReduceOptions::axis), nan_option()};
  return {{.name = "reduce",
           .summary = "Exact sums and other statistics",
           .example = "points.h5:/data --axis 0 --stats mean,std",
           .options = join({own, reading_options(), running_options(false)})},
          prepare_reduce,
          reduce_figures,
          summarize_reduce};
}

}  // namespace shardrun
