#include "ops/line_statistics.hpp"
#include "ops/operations.hpp"

namespace shardrun {
namespace {

// More values than this for each statistic go only to the file.
constexpr Index most_printed_lines = 1 << 16;

// Formatting more than this takes longer than finding them, so it is left out where nobody asked.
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

Json json_of(const Target& target, const std::vector<std::int64_t>& words, const std::vector<std::int64_t>& counts) {
  Json values = Json::array();
  with_type(target.spec.type, [&]<class T>(T) {
    for (std::size_t line = 0; line < counts.size(); ++line) {
      T value{};
      std::memcpy(&value, reinterpret_cast<const std::byte*>(words.data()) + line * sizeof(T), sizeof(T));
      if (counts[line] == 0 && target.spec.fill_bits) {
        values.push_back(nullptr);
      } else if constexpr (is_float_v<T>) {
        values.push_back(json_number(static_cast<double>(value)));
      } else {
        values.push_back(value);
      }
    }
  });
  return target.spec.shape.empty() ? values.front() : values;
}

// The data sets hold it too.
void drop_long_result(Attributes& attributes) {
  auto& result = std::get<std::string>(attributes.at("result"));
  if (result.size() > 1 << 16) result = "{}";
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

  const auto compute = [&step, &input, stats, targets, count_at](Team& team, Journal& journal) -> Json {
    write_line_statistics(team, journal, input, step.axis, stats, targets);
    const Shape& shape = targets.front().spec.shape;
    const bool is_wanted = step.json || step.output.empty() || count_of(shape) <= most_summarized_lines;
    if (!targets.front().printed || !is_wanted || journal.horizon().row != no_index) return {{"shape", shape}};
    Results& results = *targets.front().results;
    const auto counts = results.collect(targets[count_at]);
    Json result;
    for (const Target& target : std::span(targets).first(step.stats.size()))
      result[target.spec.name] = json_of(target, results.collect(target), counts);
    return result;
  };
  Needs needs;
  for (const Stat stat : stats) needs.include(stat);
  if (step.axis == Axis::all && needs.positions) context.note_row_order(input);
  return {.compute = compute, .amend = drop_long_result};
}

}  // namespace shardrun
