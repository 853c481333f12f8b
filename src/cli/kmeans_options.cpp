#include "cli/kmeans_options.hpp"

#include <set>

#include "ops/common/values.hpp"

namespace shardrun::cli {
namespace {

using Text = const std::string&;

constexpr Index most_passes = 10000;

void set_clusters(Step& step, Text text) {
  KmeansOptions& options = step.kmeans;
  const bool is_range = text.find(':') != std::string::npos;
  const auto parts = split(text, is_range ? ':' : ',');
  if (parts.empty() || (is_range && parts.size() != 2)) throw BadValue("K, MIN:MAX or a list such as 256,1024");
  std::set<Index> ks;
  for (Text part : parts) ks.insert(parse_count(part, 1, max_clusters));
  options.sweeps = parts.size() > 1;
  options.ks.assign(ks.begin(), ks.end());
  if (!is_range) return;
  if (parse_count(parts.front(), 1) != options.ks.front()) throw BadValue("MIN:MAX, with MIN at most MAX");
  options.ks.resize(*ks.rbegin() - *ks.begin() + 1);
  std::iota(options.ks.begin(), options.ks.end(), *ks.begin());
}

void set_tolerance(Step& step, Text text) {
  const long double value = parse_number(text);
  if (value < 0 || value > 1) throw BadValue("a fraction from 0 to 1");
  step.kmeans.tolerance = std::strtod(text.c_str(), nullptr);
}

void set_passes(Step& step, Text text) {
  const long double value = parse_number(text);
  if (value <= 0 || value > most_passes) throw BadValue(fmt::format("a number above 0 and at most {}", most_passes));
  step.kmeans.passes = std::strtod(text.c_str(), nullptr);
}

}  // namespace

std::vector<Option> kmeans_options(const Option& seed) {
  return {
      {"k,k", "K|MIN:MAX|LIST", "", "the number of clusters; of a range or a list, the best is kept", set_clusters,
       canonical::numbers, true},
      {"metric", "euclidean|cosine", "euclidean", "with cosine, rows and centroids have unit length",
       [](Step& step, Text value) { step.kmeans.is_cosine = parse_choice<bool>(value, {"euclidean", "cosine"}); }},
      {"method", "auto|lloyd|minibatch", "auto", "auto is lloyd for small work, and with --init, --max-iter or --tol",
       [](Step& step, Text value) {
         step.kmeans.method = parse_choice<KmeansMethod>(value, {"auto", "lloyd", "minibatch"});
       }},
      {"passes", "F", "", "how much minibatch trains, in passes over the rows", set_passes, canonical::fraction},
      {"init", "kmeans++|random|first|INPUT", "kmeans++", "the starting centroids",
       [](Step& step, Text value) { step.kmeans.init = parse_path(value); }, canonical::init},
      seed,
      {"restarts", "N", "1", "how many starts to try; the lowest inertia is kept",
       [](Step& step, Text value) { step.kmeans.restarts = parse_count(value, 1); }, canonical::numbers},
      {"max-iter", "N", "300", "the most of Lloyd's iterations",
       [](Step& step, Text value) { step.kmeans.max_iterations = parse_count(value, 0); }, canonical::numbers},
      {"tol", "F", "1e-4", "stop them once at most this fraction of the labels changed", set_tolerance,
       canonical::fraction},
      {"weights", "INPUT", "", "one weight a row, none negative",
       [](Step& step, Text value) { step.kmeans.weights = parse_path(value); }, canonical::file},
      {"standardize", "", "", "give every column the same variance first",
       [](Step& step, Text) { step.kmeans.standardize = true; }},
      {"incomplete", "rows|columns", "", "what to leave out where values are missing",
       [](Step& step, Text value) { step.kmeans.incomplete = parse_choice<Incomplete>(value, {"rows", "columns"}); }},
      {"distances", "", "", "also write each row's distance from its centroid",
       [](Step& step, Text) { step.kmeans.writes_distances = true; }},
  };
}

std::vector<Option> predict_options() {
  return {
      {"model", "KMEANS_OUT.h5", "", "an output of kmeans",
       [](Step& step, Text value) { step.kmeans.model = parse_path(value); }, canonical::file, true},
      {"top", "M", "", "the M nearest centroids of each row, in order",
       [](Step& step, Text value) { step.kmeans.top = parse_count(value, 1, max_clusters); }, canonical::numbers},
  };
}

void check_kmeans_options(const Given& given, Spelling spelling, CheckedStep& checked) {
  KmeansOptions& options = checked.step.kmeans;
  const char* dashes = spelling == Spelling::key ? "" : "--";
  const auto clash = [&](const char* key, std::string_view other, std::string_view why) {
    checked.mistakes.push_back({key, fmt::format("{0}{1} cannot go with {0}{2}, since {3}", dashes, key, other, why)});
  };
  options.names_lloyd_option = given.contains("init") || given.contains("max-iter") || given.contains("tol");
  if (options.passes && options.method == KmeansMethod::lloyd) {
    clash("passes", "method lloyd", "it says how long minibatch trains");
  } else if (options.passes || options.method == KmeansMethod::minibatch) {
    for (const char* key : {"max-iter", "tol"}) {
      if (given.contains(key))
        clash(key, options.passes ? "passes" : "method minibatch",
              "it ends Lloyd's iterations, and minibatch has none");
    }
  }
  if (options.standardize && options.is_cosine)
    clash("standardize", "metric cosine",
          "centroids cannot have unit length both in the data's units and standardised");
}

}  // namespace shardrun::cli
