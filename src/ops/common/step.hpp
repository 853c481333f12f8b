// What was asked: one command with its options, already checked one by one.
#pragma once

#include "array/selection.hpp"
#include "engine/machine.hpp"
#include "formats/text/options.hpp"
#include "ops/kmeans/options.hpp"

namespace shardrun {

enum class Distribution : std::uint8_t { uniform, normal, integers, blobs };

constexpr std::pair<long double, long double> usual_range(Distribution kind) {
  if (kind == Distribution::blobs) return {-10, 10};
  return {0, kind == Distribution::integers ? 100 : 1};
}

struct GenerateOptions {
  Distribution distribution = Distribution::uniform;
  Shape shape;
  std::optional<std::pair<long double, long double>> range;  // a long double holds every 64-bit integer
  Index centers = 8;
};

inline constexpr double default_timeout = 300;

struct Step {
  std::string command;
  std::vector<std::string> inputs;
  std::string output;
  bool force = false;
  bool verify = false;
  bool json = false;
  Settings settings;
  double timeout = default_timeout;
  double checkpoint_every = 600;

  Selection selection;
  NanPolicy nan = NanPolicy::propagate;
  bool raw = false;
  std::vector<long double> missing;  // stored values; a long double holds every 64-bit integer
  bool skip_absent = false;
  Axis axis = Axis::all;
  std::optional<Type> dtype;
  std::uint64_t seed = 0;

  std::vector<Stat> stats;
  ScanOp scan_op = ScanOp::sum;
  bool exclusive = false;
  std::string id;
  KmeansOptions kmeans;
  GenerateOptions generate;
  ImportOptions import;

  // The options that shape the result, defaults included, as text for the output's attributes.
  std::map<std::string, std::string> recorded;
  // Those of them that are not at their default, as text that is equal for equal meaning. An option that names a file
  // holds just "file".
  std::map<std::string, std::string> identity;
};

}  // namespace shardrun
