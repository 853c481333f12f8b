#include "ops/kmeans/fit.hpp"

namespace shardrun::kmeans {
namespace {

// a / b, where either alone may be beyond float64.
double ratio(Binary a, Binary b) { return a.scaled(-b.top()).nearest() / b.scaled(-b.top()).nearest(); }

// The root of inertia / weight, which may be in range where the inertia itself underflows.
double root_mean(Binary inertia, double weight) {
  const int half_power = (inertia.top() - std::ilogb(weight)) / 2;
  return std::ldexp(std::sqrt(inertia.scaled(-2 * half_power).nearest() / weight), half_power);
}

// Holds a copy of the best centroids so far, when there is more than one candidate.
class Keeper {
 public:
  Keeper(Clustering& clustering, Index capacity, bool needed) : clustering_(clustering) {
    if (needed) copy_ = backend().allocate(8 * capacity * clustering.points().space().columns);
  }

  void keep(Index k) {
    if (copy_.bytes() > 0)
      backend().copy(copy_.data(), clustering_.centroids(), 8 * k * clustering_.points().space().columns);
  }

  void restore(Index k) {
    if (copy_.bytes() > 0) clustering_.set(copy_.data<double>(), k);
  }

 private:
  Backend& backend() const { return clustering_.points().team().lead().backend(); }

  Clustering& clustering_;
  Buffer copy_;
};

class Fitter {
 public:
  Fitter(Clustering& clustering, const Step& step, std::span<const double> given, const std::string& input_name)
      : clustering_(clustering),
        options_(step.kmeans),
        method_(seeding_named(options_.init)),
        random_(step.seed),
        given_(given),
        input_name_(input_name),
        restarts_(method_ <= Seeding::random ? options_.restarts : 1),
        best_restart_(clustering, options_.most_k, restarts_ > 1) {}

  // Leaves the best restart's centroids in the clustering.
  Fit fit(Index k) {
    Fit best;
    for (Index restart = 0; restart < restarts_; ++restart) {
      start(k, restart);
      Fit fit = iterate(options_.max_iterations);
      if (restart > 0 && !(ratio(fit.inertia, best.inertia) < 1)) continue;
      best = std::move(fit);
      best_restart_.keep(k);
    }
    best_restart_.restore(k);
    return best;
  }

  // The inertia about the mean of all rows.
  Binary total_inertia() {
    seed(clustering_, Seeding::first, 1, random_);
    clustering_.start(1);
    return iterate(1).inertia;
  }

  bool labels_are_current() const { return restarts_ == 1; }

 private:
  void start(Index k, Index restart) {
    const auto require_rows = [&](Index rows) {
      if (k > rows) throw bad_input("-k {} is more than the {} usable rows of {}", k, rows, input_name_);
    };
    if (method_ == Seeding::given) {
      clustering_.set(given_.data(), k);
    } else {
      const Timed timed(seconds().seed);
      require_rows(seed(clustering_, method_, k, random_.stream(restart)));
    }
    const Timed timed(seconds().iterate);
    clustering_.start(k);
    require_rows(clustering_.labelled_rows());
    if (clustering_.total_weight() == 0) throw bad_input("every complete row of {} has a weight of zero", input_name_);
  }

  Fit iterate(Index most) {
    const Timed timed(seconds().iterate);
    Fit fit{clustering_.k()};
    const double few = options_.tolerance * static_cast<double>(clustering_.labelled_rows());
    while (!fit.converged && std::ssize(fit.moved) < most)
      fit.converged = static_cast<double>(fit.moved.emplace_back(clustering_.iterate())) <= few;
    const auto cost = clustering_.total_cost();
    if (!cost) throw bad_input("overflow: the inertia of {} does not fit float64", input_name_);
    fit.inertia = cost->scaled(-2 * std::ilogb(clustering_.points().space().metric.scale));
    fit.rmse = root_mean(fit.inertia, clustering_.total_weight());
    return fit;
  }

  Seconds& seconds() const { return clustering_.points().team().seconds(); }

  Clustering& clustering_;
  const KmeansOptions& options_;
  Seeding method_;
  Random random_;
  std::span<const double> given_;
  const std::string& input_name_;
  Index restarts_;
  Keeper best_restart_;
};

double calinski_harabasz(const Fit& fit, Binary total, Index rows) {
  if (fit.k == 1 || fit.k == rows) return not_a_number;
  return (ratio(total, fit.inertia) - 1) * static_cast<double>(rows - fit.k) / static_cast<double>(fit.k - 1);
}

}  // namespace

Fits fit_all(Clustering& clustering, const Step& step, std::span<const double> given, const std::string& input_name) {
  const KmeansOptions& options = step.kmeans;
  Fitter fitter(clustering, step, given, input_name);
  Keeper keeper(clustering, options.most_k, options.sweeps);
  Fits fits;
  std::optional<Binary> total;
  for (Index k = options.least_k; k <= options.most_k; ++k) {
    Fit& fit = fits.by_k.emplace_back(fitter.fit(k));
    if (options.sweeps && !total) {
      keeper.keep(k);
      total = fitter.total_inertia();
      keeper.restore(k);
    }
    if (total) fit.score = calinski_harabasz(fit, *total, clustering.labelled_rows());
    const bool wins = fit.score > fits.best.score || (std::isnan(fits.best.score) && !std::isnan(fit.score));
    if (k > options.least_k && !wins) continue;
    fits.best = fit;
    keeper.keep(k);
  }
  keeper.restore(fits.best.k);
  if (options.sweeps || !fitter.labels_are_current()) clustering.start(fits.best.k);
  return fits;
}

}  // namespace shardrun::kmeans
