#include "ops/common/option.hpp"

#include "ops/common/expression/options.hpp"

namespace shardrun {
namespace {

using Text = const std::string&;

std::string slice_text(Range slice) {
  return fmt::format("{}:{}", slice.begin, slice.end == no_index ? "" : fmt::to_string(slice.end));
}

std::string canonical_rows(Text text) {
  const Range slice = parse_slice(text);
  return slice.begin == 0 && slice.end == no_index ? "" : slice_text(slice);
}

std::vector<Range> parse_slices(Text text) {
  std::vector<Range> slices;
  std::ranges::transform(split_list(text), std::back_inserter(slices), parse_slice);
  return slices;
}

// Slices that follow each other are joined.
std::string canonical_columns(Text text) {
  std::vector<std::string> runs;
  Range run;
  for (const Range slice : parse_slices(text)) {
    if (runs.empty() || slice.begin != run.end) {
      runs.emplace_back();
      run.begin = slice.begin;
    }
    run.end = slice.end;
    runs.back() = slice_text(run);
  }
  return fmt::to_string(fmt::join(runs, ","));
}

std::string canonical_value_set(Text text) { return fmt::format("{:.21g}", fmt::join(parse_value_set(text), ",")); }

ValueType<double> takes_seconds(double least) {
  return {{ValueKind::number, "SECONDS"}, [least](Text text) {
            const auto value = static_cast<double>(parse_number(text));
            return value >= least ? value : throw BadValue(fmt::format("at least {}", least));
          }};
}

}  // namespace

Option required(Option option, char letter) {
  option.is_required = true;
  option.letter = letter;
  return option;
}

Options join(std::initializer_list<Options> groups) {
  Options all;
  for (const Options& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

Options only(Options options, std::initializer_list<std::string_view> names) {
  std::erase_if(options, [&](const Option& option) { return std::ranges::count(names, option.name) == 0; });
  return options;
}

std::string canonical_numbers(Text text) {
  const char separator = text.find(':') == std::string::npos ? ',' : ':';
  std::vector<long double> values;
  for (Text part : split(text, separator)) values.push_back(parse_number(part) + 0);  // -0 becomes 0
  return fmt::format("{:.21g}", fmt::join(values, std::string{separator}));
}

ValueType<bool> takes::nothing() {
  return {{}, [](Text) { return true; }};
}

ValueType<Index> takes::count(std::string name, Index least, Index most) {
  return {{ValueKind::number, std::move(name), canonical_numbers},
          [=](Text text) { return parse_count(text, least, most); }};
}

ValueType<std::string> takes::input() { return {{ValueKind::input, "INPUT"}, parse_path}; }

Option dtype_option() {
  const auto parse = [](Text text) { return static_cast<Type>(parse_name(text, type_names)); };
  return option("dtype", &Step::dtype, ValueType<Type>{{ValueKind::type, "T"}, parse},
                "the output's type, such as float32 or int64");
}

Option nan_option(NanPolicy for_propagate) {
  auto policy = takes::one_of<NanPolicy>({"propagate", "skip", "error"});
  policy.parse = [=, parse = policy.parse](Text text) { return text == "propagate" ? for_propagate : parse(text); };
  return option("nan", &Step::nan, policy, "what to do with a NaN that is not declared missing",
                for_propagate == NanPolicy::propagate ? "propagate" : "error");
}

Options reading_options() {
  const ValueType<Range> rows{{ValueKind::text, "A:B", canonical_rows}, parse_slice};
  const ValueType<std::vector<Range>> columns{{ValueKind::list, "LIST", canonical_columns}, parse_slices};
  const ValueType<std::vector<long double>> values{{ValueKind::list, "LIST", canonical_value_set}, parse_value_set};
  const Options own{
      option("rows", &Selection::rows, rows, "only these rows, counted from 0 with B excluded"),
      option("columns", &Selection::columns, columns, "only these columns, counted from 0, such as 0,2:5"),
      option("transpose", &Selection::transpose, takes::nothing(), "swap rows and columns, before selecting"),
      option("raw", &Step::raw, takes::nothing(), "read stored values, with no unpacking or masking"),
      option("missing", &Step::missing, values, "more stored values that are missing, such as -9999,65535"),
      option("skip-absent", &Step::skip_absent, takes::nothing(), "pass over files that lack the data set"),
      option("join", &Step::joins_as_is, takes::one_of<bool>({"checked", "as-is"}),
             "check that arrays agree in coordinates and units, or line them up by position", "checked")};
  return join({expression_options(), own});
}

Options running_options(bool needs_output) {
  const ValueType<std::string> path{{ValueKind::text, "OUT.h5"}, parse_path};
  const ValueType<Index> size{{ValueKind::text, "SIZE"}, [](Text text) { return parse_size(text, least_memory); }};
  Options options{
      option("output", &Step::output, path, "the file to write"),
      option("force", &Step::force, takes::nothing(), "replace an existing output"),
      option("json", &Step::json, takes::nothing(), "print one JSON object"),
      option("verify", &Step::verify, takes::nothing(), "compute again on the CPU, and fail if a bit differs"),
      option("device", &Settings::device, takes::one_of<DeviceChoice>({"auto", "gpu", "cpu"}), "where to compute",
             "auto"),
      option("comm", &Settings::comm, takes::one_of<CommChoice>({"auto", "nccl", "mpi"}),
             "how ranks combine their results", "auto"),
      option("memory", &Settings::memory, size, "host memory a rank, such as 256MiB or 8G"),
      option("gpu-memory", &Settings::gpu_memory, size, "GPU memory a rank"),
      option("threads", &Settings::threads, takes::count("N", 1, 4096), "threads a rank"),
      option("timeout", &Step::timeout, takes_seconds(1), "how long to wait for a rank that has stopped responding",
             fmt::to_string(default_timeout)),
      option("checkpoint-every", &Step::checkpoint_every, takes_seconds(0), "how often to save the work so far",
             "600")};
  options.front().letter = 'o';
  options.front().is_required = needs_output;
  for (Option& each : options) each.shapes_result = false;
  return options;
}

}  // namespace shardrun
