// What restarts and sweeps ask of a way to fit one model.
#pragma once

#include "ops/kmeans/seeding.hpp"

namespace shardrun::kmeans {

struct Fit {
  Index k = 0;
  Binary inertia;  // in the units of the input, or standardised
  double rmse = 0;
  std::vector<Index> moved;  // in each of Lloyd's iterations
  bool converged = false;
  double score = not_a_number;    // Calinski-Harabasz, in a sweep
  std::vector<double> centroids;  // only while the device may have others

  template <class Archive>
  void serialize(Archive& archive) {
    archive(k, inertia.negative, inertia.magnitude, inertia.exponent, rmse, moved, converged, score, centroids);
  }
};

// A fit that is not finished.
struct Attempt {
  Fit fit;               // its k is zero until it has centroids
  std::string training;  // a Trainer's state
};

// What the rows add up to under the centroids that labelled them.
struct Totals {
  std::optional<Binary> cost;  // under the metric; none if it overflowed
  double weight = 0;
};

// How a method tells of its work.
struct Observer {
  std::string which;  // " k = 8 start 2 of 3", for the progress lines
  // Called wherever save() would give something new.
  std::function<void()> at_checkpoint = [] {};
  // How long the fits after this one should take on this device.
  std::function<double()> seconds_of_later_fits = [] { return 0.0; };
};

// All calls but save() are collective.
class Method {
 public:
  virtual ~Method() = default;

  // Begins or continues an attempt. It leaves the centroids on the device, and their labels with the rows.
  virtual Totals run(Attempt& attempt, Index k, const Start& start, const Observer& observer) = 0;
  // Brings the attempt of a run() that is under way, or has thrown, up to its last whole step.
  virtual void save(Attempt& attempt) const = 0;
  // Labels the rows by finished centroids.
  virtual void label_by(const std::vector<double>& centroids, Index k) = 0;

  virtual std::span<const Index> sizes() const = 0;
  // Visits tiles of labels, with their distances if those are wanted.
  virtual void read_results(bool with_distances, const LabelledRows::Visit& visit) = 0;
};

Footprint lloyd_footprint(Executor& executor, const Input& input, const KmeansOptions& options);
// The centroids must be in the points' own space.
std::unique_ptr<Method> make_lloyd(Points& points, Centroids& centroids, const KmeansOptions& options);

}  // namespace shardrun::kmeans
