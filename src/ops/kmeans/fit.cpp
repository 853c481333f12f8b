#include "ops/kmeans/fit.hpp"

#include "core/bytes.hpp"
#include "ops/kmeans/clustering.hpp"

namespace shardrun::kmeans {
namespace {

// a / b, where either alone may be beyond float64.
double ratio(Binary a, Binary b) { return a.scaled(-b.top()).nearest() / b.scaled(-b.top()).nearest(); }

// The root of inertia / weight, which may be in range where the inertia itself underflows.
double root_mean(Binary inertia, double weight) {
  const int half_power = (inertia.top() - std::ilogb(weight)) / 2;
  return std::ldexp(std::sqrt(inertia.scaled(-2 * half_power).nearest() / weight), half_power);
}

double calinski_harabasz(const Fit& fit, Binary total, Index rows) {
  if (fit.k == 1 || fit.k == rows) return not_a_number;
  return (ratio(total, fit.inertia) - 1) * static_cast<double>(rows - fit.k) / static_cast<double>(fit.k - 1);
}

// All that a checkpoint needs. Labels and sums follow from the centroids, exactly.
struct Reached {
  Fits fits;
  std::optional<Fit> of_one_cluster;  // which a sweep's scores compare with
  Index restarts = 0;                 // that are done, for the next k
  Fit best_restart;
  Attempt current;
  KmeansMethod method = KmeansMethod::automatic;  // so if the fit was begun in version 1, which ends here

  template <class Archive>
  void serialize(Archive& archive) {
    archive(fits.by_k, fits.best, of_one_cluster, restarts, best_restart, current.fit);
  }

  std::string bytes() const { return to_bytes(*this) + to_bytes(method) + to_bytes(current.training); }

  static Reached of(std::string bytes) {
    Reached reached;
    if (bytes.empty()) return reached;
    std::istringstream stream(std::move(bytes));
    cereal::BinaryInputArchive archive(stream);
    archive(reached);
    if (stream.peek() != EOF) archive(reached.method, reached.current.training);
    return reached;
  }
};

class Fitter {
 public:
  Fitter(Points& points, Centroids& centroids, Method& method, Journal& journal, const KmeansOptions& options,
         std::span<const double> given)
      : points_(points),
        executor_(points.executor()),
        centroids_(centroids),
        method_(method),
        journal_(journal),
        options_(options),
        seeding_(seeding_named(options_.init)),
        random_(options.seed),
        given_(given),
        restarts_(seeding_ <= Seeding::random ? options_.restarts : 1),
        reached_(Reached::of(journal.model)) {}

  const Fits& run() {
    while (reached_.fits.by_k.size() < options_.ks.size()) {
      while (reached_.restarts < restarts_) restart(options_.ks[reached_.fits.by_k.size()]);
      score_best_restart();
    }
    const Fit& best = reached_.fits.best;
    if (!best.centroids.empty()) method_.label_by(best.centroids, best.k);
    return reached_.fits;
  }

  // Puts what has been reached in the journal.
  void note() {
    if (!executor_.world().is_root()) return;
    method_.save(reached_.current);
    Fit& best = reached_.fits.best;
    if (best.k > 0 && best.centroids.empty()) best.centroids = centroids_.download(best.k);
    journal_.model = reached_.bytes();
  }

 private:
  void restart(Index k) {
    const Observer observer{
        .which = (options_.sweeps ? fmt::format(" k = {}", k) : "") +
                 (restarts_ > 1 ? fmt::format(" start {} of {}", reached_.restarts + 1, restarts_) : ""),
        .at_checkpoint = [this] { save_if_due(); },
        .seconds_of_later_fits = [this] { return seconds_of_later_fits(); }};
    const Totals totals =
        method_.run(reached_.current, k, {seeding_, given_, random_.stream(reached_.restarts)}, observer);
    Fit fit = std::exchange(reached_.current, {}).fit;
    fit.k = k;
    measure(fit, totals);
    ++fits_run_;
    // The centroids of the only fit can be large, and go from the device straight to the file.
    fit.centroids = options_.sweeps || restarts_ > 1 ? centroids_.download(k) : std::vector<double>{};
    if (reached_.restarts++ == 0 || ratio(fit.inertia, reached_.best_restart.inertia) < 1)
      reached_.best_restart = std::move(fit);
  }

  void save_if_due() {
    if (!executor_.world().is_root() || !journal_.is_due()) return;
    note();
    journal_.save_model();
  }

  // They take as long as the earlier ones.
  double seconds_of_later_fits() const {
    const auto later_ks = static_cast<double>(options_.ks.size() - reached_.fits.by_k.size());
    const double later_fits = static_cast<double>(restarts_) * later_ks - static_cast<double>(reached_.restarts + 1);
    return later_fits * (now() - began_) / static_cast<double>(fits_run_ + 1);
  }

  void score_best_restart() {
    if (options_.sweeps && labelled_rows_ == 0) reached_.of_one_cluster = fit_one_cluster();
    Fit fit = std::exchange(reached_.best_restart, {});
    reached_.restarts = 0;
    if (options_.sweeps) fit.score = calinski_harabasz(fit, reached_.of_one_cluster->inertia, labelled_rows_);
    auto& [by_k, best] = reached_.fits;
    auto centroids = std::exchange(fit.centroids, {});
    by_k.push_back(fit);
    if (by_k.size() > 1 && !(fit.score > best.score || (std::isnan(best.score) && !std::isnan(fit.score)))) return;
    best = std::move(fit);
    best.centroids = std::move(centroids);
  }

  Fit fit_one_cluster() {
    const Timed timed(executor_.seconds().iterate);
    Centroids mean(points_, points_.space(), 1);
    seed(points_, mean, 1, {Seeding::first});
    Clustering clustering(points_, mean);
    clustering.start(1);
    clustering.iterate();
    labelled_rows_ = clustering.labelled_rows();
    Fit fit{1};
    measure(fit, {clustering.total_cost(), clustering.total_weight()});
    return fit;
  }

  void measure(Fit& fit, const Totals& totals) const {
    const std::string name = points_.input().name();
    if (totals.weight == 0) throw bad_input("every complete row of {} has a weight of zero", name);
    if (totals.cost) fit.inertia = totals.cost->scaled(-2 * std::ilogb(points_.space().metric.scale));
    if (!totals.cost || !is_finite(fit.inertia.nearest()))
      throw bad_input("overflow: the inertia of {} does not fit float64", name);
    fit.rmse = root_mean(fit.inertia, totals.weight);
  }

  Points& points_;
  Executor& executor_;
  Centroids& centroids_;
  Method& method_;
  Journal& journal_;
  const KmeansOptions& options_;
  Seeding seeding_;
  Random random_;
  std::span<const double> given_;
  Index restarts_;
  Reached reached_;
  Index labelled_rows_ = 0;  // known once a sweep has fitted one cluster
  Index fits_run_ = 0;       // by this Fitter, not before a checkpoint
  double began_ = now();
};

}  // namespace

KmeansMethod continue_method(Journal& journal, KmeansMethod wanted, bool is_chosen_by_size) {
  const KmeansMethod stored = Reached::of(journal.model).method;
  const bool is_version_1 = journal.has_resumed() && stored == KmeansMethod::automatic;
  if (is_version_1 && (is_chosen_by_size || wanted == KmeansMethod::lloyd)) return KmeansMethod::lloyd;
  if (stored == wanted) return wanted;
  journal.model = Reached{.method = wanted}.bytes();
  return wanted;
}

void fit_all(Points& points, Centroids& centroids, Method& method, Journal& journal, const KmeansOptions& options,
             std::span<const double> given, const std::function<void(const Fits&)>& write) {
  Fitter fitter(points, centroids, method, journal, options, given);
  World& world = points.executor().world();
  try {
    write(fitter.run());
    world.agree();  // while there is still a model to note
  } catch (const MoveToGpu&) {
    fitter.note();
    throw;
  } catch (...) {
    const Error error = world.fail(current_error());
    if (error.code() == Exit::stopped) fitter.note();
    throw Error(error);
  }
}

}  // namespace shardrun::kmeans
