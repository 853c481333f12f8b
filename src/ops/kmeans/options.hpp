// The options of kmeans.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "kernels/portable.hpp"

namespace shardrun {

struct Command;

enum class KmeansMethod : std::uint8_t { automatic, lloyd, minibatch };

// What to leave out where values are missing.
enum class Incomplete : std::uint8_t { rows, columns };

enum class Seeding : std::uint8_t { trained, random, first, given };

inline Seeding seeding_named(std::string_view init) {
  constexpr std::array<std::string_view, 3> names{"kmeans++", "random", "first"};
  return static_cast<Seeding>(std::ranges::find(names, init) - names.begin());
}

struct KmeansOptions {
  std::vector<Index> ks;  // rising
  bool sweeps = false;    // k was given as a range or a list
  KmeansMethod method = KmeansMethod::automatic;
  bool names_lloyd_option = false;  // --init, --max-iter or --tol was given, even at its default
  std::optional<double> passes;
  std::string init = "kmeans++";  // a method's name, or an INPUT
  Index restarts = 1;
  Index max_iterations = 300;
  double tolerance = 1e-4;
  std::string axis;
  std::string weights;
  bool standardize = false;
  bool is_cosine = false;
  bool writes_distances = false;
  std::optional<Incomplete> incomplete;
  std::uint64_t seed = 0;
};

// Its name, help, options and their checks.
Command kmeans_command();

}  // namespace shardrun
