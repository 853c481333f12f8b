#include "ops/operations.hpp"
#include "ops/reduce/line_statistics.hpp"

namespace shardrun {
namespace {

// More values than this for each statistic go only to the file.
constexpr Index most_printed_lines = 1 << 16;

// Formatting more than this takes longer than finding them, so it is left out where nobody asked.
// The output's `result` never holds more, whatever was printed.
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

// The lines that have no value at all, in order. Only they tell an undefined statistic from a NaN.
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

}  // namespace

Operation prepare_reduce(Context& context) {
  const Step& step = context.step;
  const Input& input = context.open_table();
  std::vector<Stat> stats = step.stats;
  std::vector<Target> targets;
  targets.reserve(stats.size() + 1);
  for (const Stat stat : stats) targets.push_back(target_for(stat, input, step.axis));
  const bool printed = targets.front().printed;
  if (!printed && step.output.empty()) {
    throw bad_input("{} values a statistic are too many to print; write them with -o",
                    count_of(targets.front().spec.shape));
  }
  // Only the count tells an undefined value from a NaN.
  const auto count_at = static_cast<std::size_t>(std::ranges::find(stats, Stat::count) - stats.begin());
  if (printed && count_at == stats.size()) {
    stats.push_back(Stat::count);
    targets.push_back(target_for(Stat::count, input, step.axis));
    targets.back().written = false;
  }
  targets = context.results.declare(targets);

  const Shape shape = targets.front().spec.shape;
  const bool is_long = count_of(shape) > most_summarized_lines;
  const auto empty_lines = std::make_shared<EmptyLines>();
  const auto compute = [=, &step, &input](Executor& executor, Journal& journal) -> Json {
    write_line_statistics(executor, journal, input, step.axis, stats, targets);
    if (!printed || journal.horizon().row != no_index) return {{"shape", shape}};
    Results& results = *targets.front().results;
    *empty_lines = empty_lines_of(results.collect(targets[count_at]));
    if (is_long && !step.json && !step.output.empty()) return {{"shape", shape}};
    Json result;
    for (const Target& target : std::span(targets).first(step.stats.size()))
      result[target.spec.name] = json_of(target.spec, results.collect(target), empty_lines.get());
    return result;
  };
  const auto amend = [=](Attributes& attributes) {
    if (is_long) attributes["result"] = text_of({{"shape", shape}});
    if (is_long && printed) attributes["empty_lines"] = *empty_lines;
  };
  const auto recall = [=, &step](const Attributes& attributes) {
    return recall_result(step, std::span(targets).first(step.stats.size()), attributes);
  };
  Needs needs;
  for (const Stat stat : stats) needs.include(stat);
  if (step.axis == Axis::all && needs.positions) context.note_row_order(input);
  return {.compute = compute, .amend = amend, .recall = recall};
}

}  // namespace shardrun
