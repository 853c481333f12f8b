#include "cli/commands.hpp"

#include "cli/kmeans_options.hpp"
#include "ops/common/values.hpp"

namespace shardrun::cli {
namespace {

using Text = const std::string&;

std::vector<Stat> parse_stats(Text list) {
  const auto offered = std::span(stat_names).first(static_cast<std::size_t>(Stat::sos));
  std::vector<Stat> stats;
  for (const std::string& name : list.empty() ? std::vector{list} : split(list, ',')) {
    const auto stat = static_cast<Stat>(parse_name(name, offered));
    if (std::ranges::find(stats, stat) == stats.end()) stats.push_back(stat);
  }
  return stats;
}

double parse_seconds(Text text, double least) {
  const auto value = static_cast<double>(parse_number(text));
  if (value < least) throw BadValue(fmt::format("at least {}", least));
  return value;
}

Option json_option() {
  return {"json", "", "", "print one JSON object", [](Step& step, Text) { step.json = true; }};
}

std::vector<Option> run_options(bool needs_output) {
  return {
      {"output,o", "OUT.h5", "", "the file to write", [](Step& step, Text value) { step.output = parse_path(value); },
       canonical::as_typed, needs_output},
      {"force", "", "", "replace an existing output", [](Step& step, Text) { step.force = true; }},
      json_option(),
      {"verify", "", "", "compute again on the CPU, and fail if a bit differs",
       [](Step& step, Text) { step.verify = true; }},
      {"device", "auto|gpu|cpu", "auto", "where to compute",
       [](Step& step, Text value) {
         step.settings.device = parse_choice<DeviceChoice>(value, {"auto", "gpu", "cpu"});
       }},
      {"comm", "auto|nccl|mpi", "auto", "how ranks combine their results",
       [](Step& step, Text value) { step.settings.comm = parse_choice<CommChoice>(value, {"auto", "nccl", "mpi"}); }},
      {"memory", "SIZE", "", "host memory a rank, such as 256MiB or 8G",
       [](Step& step, Text value) { step.settings.memory = parse_size(value, least_memory); }},
      {"gpu-memory", "SIZE", "", "GPU memory a rank",
       [](Step& step, Text value) { step.settings.gpu_memory = parse_size(value, least_memory); }},
      {"threads", "N", "", "threads a rank",
       [](Step& step, Text value) { step.settings.threads = parse_count(value, 1, 4096); }},
      {"timeout", "SECONDS", fmt::to_string(default_timeout), "how long to wait for a rank that has stopped responding",
       [](Step& step, Text value) { step.timeout = parse_seconds(value, 1); }},
      {"checkpoint-every", "SECONDS", "600", "how often to save the work so far",
       [](Step& step, Text value) { step.checkpoint_every = parse_seconds(value, 0); }},
  };
}

void set_nan(Step& step, Text value) { step.nan = parse_choice<NanPolicy>(value, {"propagate", "skip", "error"}); }

// A label cannot be NaN. A prediction's is then -1, beside a distance of NaN; a fit would have no centroid left.
template <NanPolicy ForPropagate>
void set_nan_for_labels(Step& step, Text value) {
  set_nan(step, value);
  if (step.nan == NanPolicy::propagate) step.nan = ForPropagate;
}

char parse_delimiter(Text text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text == "blank") return blank;
  if (text.size() != 1 || text[0] < '\t' || std::isalnum(text[0]) != 0 || text.find_first_of("\"+-.\r\n") == 0)
    throw BadValue("tab, blank, or one character that is no quote and no part of a number");
  return text[0];
}

std::vector<Option> only(std::vector<Option> options, std::initializer_list<std::string_view> names) {
  std::erase_if(options, [&](const Option& option) { return std::ranges::count(names, option.long_name()) == 0; });
  return options;
}

Command doctor_command() {
  const auto running = only(run_options(false), {"json", "device", "comm", "timeout"});
  return {"doctor", "", 0, "The ranks, hosts, GPUs and versions of a launch, and a timed all-reduce", {}, running};
}

Command import_command(const Option& columns, const Option& dtype) {
  const Option format{"format", "auto|text|npy|rodinia", "auto", "auto tells text from .npy",
                      [](Step& step, Text value) {
                        step.import.format = parse_choice<Format>(value, {"auto", "text", "npy", "rodinia"});
                      }};
  const Option delimiter{"delimiter",
                         "CHAR|tab|blank",
                         "",
                         "what separates the cells of text",
                         [](Step& step, Text value) { step.import.delimiter = parse_delimiter(value); },
                         canonical::delimiter};
  const Option decimal{
      "decimal", "point|comma", "", "the decimal mark; the other may then separate thousands",
      [](Step& step, Text value) { step.import.decimal = parse_choice<bool>(value, {"point", "comma"}) ? ',' : '.'; }};
  const Option header{"header", "yes|no", "", "whether the first row names the columns", [](Step& step, Text value) {
                        step.import.has_header = parse_choice<bool>(value, {"no", "yes"});
                      }};
  const Option skip_lines{"skip-lines",
                          "N",
                          "",
                          "leave out the first N lines",
                          [](Step& step, Text value) { step.import.skip_lines = parse_count(value, 0); },
                          canonical::numbers};
  const Option comment{"comment",
                       "TEXT|none",
                       "",
                       "what starts a comment line, if not #",
                       [](Step& step, Text value) { step.import.comment = value == "none" ? "" : value; },
                       canonical::comment};
  const auto running = only(run_options(true), {"output", "force", "json"});
  return {"import",
          "FILE|-",
          1,
          "Text, .npy or Rodinia's binary format as HDF5",
          {format, columns, dtype, delimiter, decimal, header, skip_lines, comment},
          running};
}

Command report_command() {
  auto running = only(run_options(true), {"output", "force", "json"});
  running.front().value_name = "REPORT.html";
  return {"report", "OUT.h5...", one_or_more, "One HTML page with the values and plots of results", {}, running};
}

Option plain_switch(const char* name, const char* help) {
  return {name, "", "", help, [](Step&, Text) {}};
}

// Its options override the job file's, so they have no defaults of their own.
Command run_command() {
  std::vector<Option> running = run_options(false);
  std::erase_if(running, [](const Option& option) { return option.long_name() == "output"; });
  for (Option& option : running) option.fallback.clear();
  return {"run",
          "JOB.toml",
          1,
          "The steps of a job file, in one launch",
          {plain_switch("dry-run", "check the job and show the plan, but run nothing")},
          running};
}

std::vector<Command> make_commands() {
  const Option nan{"nan", "propagate|skip|error", "propagate", "what to do with a NaN that is not declared missing",
                   set_nan};
  const Option nan_to_fit{"nan", "propagate|skip|error", "error", nan.help, set_nan_for_labels<NanPolicy::error>};
  const Option nan_to_predict{"nan", "propagate|skip|error", "error", nan.help, set_nan_for_labels<NanPolicy::skip>};
  const Option raw{"raw", "", "", "read stored values, with no unpacking or masking",
                   [](Step& step, Text) { step.raw = true; }};
  const Option axis{"axis", "all|0|1", "all", "over all values, down each column (0) or along each row (1)",
                    [](Step& step, Text value) { step.axis = parse_choice<Axis>(value, {"all", "0", "1"}); }};
  const Option dtype{"dtype", "T", "", "the output's type, such as float32 or int64",
                     [](Step& step, Text value) { step.dtype = static_cast<Type>(parse_name(value, type_names)); }};
  const Option seed{"seed",
                    "N",
                    "0",
                    "fixes every random choice",
                    [](Step& step, Text value) { step.seed = parse_seed(value); },
                    canonical::numbers};

  const Option columns{"columns",
                       "LIST",
                       "",
                       "only these columns, counted from 0, such as 0,2:5",
                       [](Step& step, Text value) {
                         for (const std::string& part : value.empty() ? std::vector{value} : split(value, ','))
                           step.selection.columns.push_back(parse_slice(part));
                       },
                       canonical::columns};

  const Option rows{"rows",
                    "A:B",
                    "",
                    "only these rows, counted from 0 with B excluded",
                    [](Step& step, Text value) { step.selection.rows = parse_slice(value); },
                    canonical::rows};
  const Option transpose{"transpose", "", "", "swap rows and columns, before selecting",
                         [](Step& step, Text) { step.selection.transpose = true; }};
  const Option missing{"missing",
                       "LIST",
                       "",
                       "more stored values that are missing, such as -9999,65535",
                       [](Step& step, Text value) { step.missing = parse_value_set(value); },
                       canonical::value_set};
  const Option skip_absent{"skip-absent", "", "", "pass over files that lack the data set",
                           [](Step& step, Text) { step.skip_absent = true; }};
  const auto reading = [&](std::vector<Option> options) {
    options.insert(options.end(), {rows, columns, transpose, raw, missing, skip_absent});
    return options;
  };
  const Option id{"id",
                  "INPUT",
                  "",
                  "copied to /id, with a row for each of the data's",
                  [](Step& step, Text value) { step.id = parse_path(value); },
                  canonical::file};

  const Option stats{"stats",
                     "LIST",
                     "sum,min,max,mean,count,missing",
                     "any of the defaults and sumsq, var, std, argmin, argmax",
                     [](Step& step, Text value) { step.stats = parse_stats(value); },
                     canonical::distinct_names};
  const Option op{"op", "sum|min|max", "sum", "what accumulates",
                  [](Step& step, Text value) { step.scan_op = parse_choice<ScanOp>(value, {"sum", "min", "max"}); }};
  const Option exclusive{"exclusive", "", "", "leave each value out of its own result",
                         [](Step& step, Text) { step.exclusive = true; }};

  std::vector<Option> to_fit = kmeans_options(seed);
  to_fit.push_back(nan_to_fit);
  std::vector<Option> to_predict = predict_options();
  to_predict.push_back(nan_to_predict);

  const Option shape{"shape",
                     "N[,D]",
                     "",
                     "rows and columns",
                     [](Step& step, Text value) { step.generate.shape = parse_shape(value); },
                     canonical::numbers,
                     true};
  const Option range{"range",
                     "LO:HI",
                     "",
                     "HI is excluded (default 0:1; 0:100 for integers; -10:10 for the centres of blobs)",
                     [](Step& step, Text value) { step.generate.range = parse_range(value); },
                     canonical::numbers};
  const Option centers{"centers",
                       "K",
                       "8",
                       "the number of blobs",
                       [](Step& step, Text value) { step.generate.centers = parse_count(value, 1); },
                       canonical::numbers};

  const auto writing = run_options(true);
  return {
      {"reduce", "INPUT...", one_or_more, "Exact sums and other statistics", reading({stats, axis, nan}),
       run_options(false)},
      {"scan", "INPUT...", one_or_more, "Running sums, minima or maxima", reading({op, exclusive, axis, dtype, nan}),
       writing},
      {"sos", "INPUT...", one_or_more, "Each row's sum of squares", reading({id, dtype, nan}), writing},
      {"add", "INPUT INPUT", 2, "The sum of two arrays, element by element", reading({dtype, nan}), writing},
      {"kmeans", "INPUT...", one_or_more, "Exact k-means clustering of the rows", reading(to_fit), writing},
      {"predict", "INPUT...", one_or_more, "Each row's nearest centroid in a saved model", reading(to_predict),
       writing},
      doctor_command(),
      {"info", "FILE...", one_or_more, "The data sets of files, with the INPUT to type for each", {}, {json_option()}},
      {"generate",
       "uniform|normal|integers|blobs",
       1,
       "Random test data",
       {shape, range, centers, dtype, seed},
       writing},
      import_command(columns, dtype),
      report_command(),
      run_command(),
      {"submit",
       "JOB.toml",
       1,
       "The steps of a job file, through sbatch",
       {plain_switch("print", "show the batch script, but submit nothing")},
       {json_option()}},
      {"completion", "", 0, "A script that completes commands and options in bash"},
  };
}

}  // namespace

const std::vector<Command>& commands() {
  static const std::vector<Command> all = make_commands();
  return all;
}

std::vector<Option> Command::options() const {
  std::vector<Option> all = result_options;
  all.insert(all.end(), run_options.begin(), run_options.end());
  return all;
}

bool Command::is_step() const {
  return name != "report" && std::ranges::count(run_options, "output", &Option::long_name) > 0;
}

bool Command::saves_checkpoints() const {
  return std::ranges::count(run_options, "checkpoint-every", &Option::name) > 0;
}

const Command& command_named(const std::string& name) { return *std::ranges::find(commands(), name, &Command::name); }

}  // namespace shardrun::cli
