#include "ops/kmeans/options.hpp"

#include <set>

#include "ops/common/expression/options.hpp"
#include "ops/common/features.hpp"

namespace shardrun {
namespace {

constexpr Index most_passes = 10000;

std::vector<Index> parse_ks(const std::string& text) {
  const bool is_range = text.find(':') != std::string::npos;
  const auto parts = split(text, is_range ? ':' : ',');
  if (parts.empty() || (is_range && parts.size() != 2)) throw BadValue("K, MIN:MAX or a list such as 256,1024");
  std::set<Index> named;
  for (const std::string& part : parts) named.insert(parse_count(part, 1, max_clusters));
  if (!is_range) return {named.begin(), named.end()};
  if (parse_count(parts.front(), 1) != *named.begin()) throw BadValue("MIN:MAX, with MIN at most MAX");
  std::vector<Index> ks(*named.rbegin() - *named.begin() + 1);
  std::iota(ks.begin(), ks.end(), *named.begin());
  return ks;
}

// The limits are checked on a long double. strtod then gives the nearest double, without rounding twice.
double parse_tolerance(const std::string& text) {
  const long double value = parse_number(text);
  if (value < 0 || value > 1) throw BadValue("a fraction from 0 to 1");
  return std::strtod(text.c_str(), nullptr);
}

double parse_passes(const std::string& text) {
  const long double value = parse_number(text);
  if (value <= 0 || value > most_passes) throw BadValue(fmt::format("a number above 0 and at most {}", most_passes));
  return std::strtod(text.c_str(), nullptr);
}

std::string canonical_fraction(const std::string& text) {
  return fmt::format("{:.17g}", std::abs(std::strtod(text.c_str(), nullptr)));
}

std::string given_start(const std::string& init) { return seeding_named(init) == Seeding::given ? init : ""; }

// Notes what only the way of asking tells, and reports options that contradict each other.
void check_kmeans(StepCheck& check) {
  auto& options = check.step.part<KmeansOptions>();
  const Given& given = check.given;
  const auto clash = [&](const char* key, std::string_view other, std::string_view why) {
    check.mistakes.push_back(
        {key, fmt::format("{0}{1} cannot go with {0}{2}, since {3}", check.dashes(), key, other, why)});
  };
  options.sweeps = given.contains("k") && given.at("k").find_first_of(":,") != std::string::npos;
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

}  // namespace

Command kmeans_command() {
  using Own = KmeansOptions;
  const ValueType<std::vector<Index>> ks{{ValueKind::list, "K|MIN:MAX|LIST", canonical_numbers}, parse_ks};
  const ValueType<std::string> start{
      {.kind = ValueKind::input, .name = "kmeans++|random|first|INPUT", .input = given_start}, parse_path};
  const ValueForm fraction{ValueKind::number, "F", canonical_fraction};
  const Options own{
      required(option("k", &Own::ks, ks, "the number of clusters; of a range or a list, the best is kept"), 'k'),
      features_option(&Own::axis),
      option("metric", &Own::is_cosine, takes::one_of<bool>({"euclidean", "cosine"}),
             "with cosine, rows and centroids have unit length", "euclidean"),
      option("method", &Own::method, takes::one_of<KmeansMethod>({"auto", "lloyd", "minibatch"}),
             "auto is lloyd for small work, and with --init, --max-iter or --tol", "auto"),
      option("passes", &Own::passes, ValueType<double>{fraction, parse_passes},
             "how much minibatch trains, in passes over the rows"),
      option("init", &Own::init, start, "the starting centroids", "kmeans++"),
      seed_option(&Own::seed),
      option("restarts", &Own::restarts, takes::count("N", 1), "how many starts to try; the lowest inertia is kept",
             "1"),
      option("max-iter", &Own::max_iterations, takes::count("N", 0), "the most of Lloyd's iterations", "300"),
      option("tol", &Own::tolerance, ValueType<double>{fraction, parse_tolerance},
             "stop them once at most this fraction of the labels changed", "1e-4"),
      option("weights", &Own::weights, takes::operand(), "one weight a row, none negative"),
      option("standardize", &Own::standardize, takes::nothing(), "give every column the same variance first"),
      option("incomplete", &Own::incomplete, takes::one_of<Incomplete>({"rows", "columns"}),
             "what to leave out where values are missing"),
      option("distances", &Own::writes_distances, takes::nothing(), "also write each row's distance from its centroid"),
      nan_option(NanPolicy::error)};  // a NaN would spread to every centroid
  return {.name = "kmeans",
          .summary = "Exact k-means clustering of the rows",
          .example = "points.h5:/data -k 2:10 --standardize -o clusters.h5",
          .options = join({own, reading_options(), running_options()}),
          .check = check_kmeans};
}

}  // namespace shardrun
