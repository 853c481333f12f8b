#include "core/text.hpp"
#include "ops/common/operation.hpp"
#include "ops/kmeans/clustering.hpp"
#include "ops/kmeans/feature_record.hpp"
#include "ops/kmeans/figures/figures.hpp"
#include "ops/kmeans/files.hpp"
#include "ops/kmeans/fit.hpp"
#include "ops/kmeans/minibatch.hpp"
#include "ops/kmeans/stored_centroids.hpp"
#include "report/origin.hpp"

namespace shardrun {
namespace {

using namespace kmeans;

// Rows times columns times k, below which Lloyd's iterations take a moment on any device.
constexpr double most_small_work = 1e10;

const Input* open_start(Context& context, const Features& features) {
  const Input& input = features.matrix();
  const KmeansOptions& options = context.step.options<KmeansOptions>();
  if (seeding_named(options.init) != Seeding::given) return nullptr;
  if (options.sweeps) throw bad_input("--init {} fixes k, so -k cannot be a range or a list", options.init);
  const Input& given = context.open_whole(options.init, "init");
  if (given.rows() != options.ks.back() || given.columns() != input.columns()) {
    throw bad_input("--init {} has {} rows of {} columns, but -k is {} and the data has {} columns", given.name(),
                    given.rows(), given.columns(), options.ks.back(), input.columns());
  }
  if (context.world.is_root() && !context.step.joins_as_is)
    require_same_features(features, context, given, "the data and --init");
  return &given;
}

// A data set that is at hand on every rank.
struct SmallResult {
  Target target;
  std::vector<std::int64_t> words;

  template <class Values, class Projection = std::identity>
  static SmallResult of(const char* name, const Values& values, Projection projection = {}) {
    using Value = std::remove_cvref_t<decltype(std::invoke(projection, values.front()))>;
    SmallResult result{Target::of(name, is_float_v<Value> ? Type::f64 : Type::i64, {std::ssize(values)})};
    for (const auto& value : values) result.words.push_back(same_bits<std::int64_t>(std::invoke(projection, value)));
    return result;
  }
};

// All but the labels and the centroids.
std::vector<SmallResult> small_results(std::span<const Index> sizes, const Fits& fits, const Scaling& scaling,
                                       bool sweeps) {
  std::vector small{SmallResult::of("sizes", sizes), SmallResult::of("moved", fits.best.moved)};
  if (!scaling.offsets.empty())
    small.insert(small.end(), {SmallResult::of("offset", scaling.offsets), SmallResult::of("factor", scaling.factors)});
  if (sweeps) {
    small.insert(small.end(),
                 {SmallResult::of("sweep_k", fits.by_k, &Fit::k),
                  SmallResult::of("sweep_inertia", fits.by_k, [](const Fit& fit) { return fit.inertia.nearest(); }),
                  SmallResult::of("sweep_rmse", fits.by_k, &Fit::rmse),
                  SmallResult::of("sweep_score", fits.by_k,
                                  [](const Fit& fit) { return std::isnan(fit.score) ? not_a_number : fit.score; })});
  }
  return small;
}

std::vector<Dimension> model_dimensions(const std::string& name, std::vector<Dimension> feature_axes) {
  const Dimension cluster = Dimension::made_up("cluster");
  const bool is_one_named_axis = feature_axes.size() == 1 && !feature_axes.front().name.empty();
  const Dimension feature = is_one_named_axis ? feature_axes.front() : Dimension::made_up("feature");
  if (name == "centroids") return {cluster, feature};
  if (name == "sizes") return {cluster};
  if (name == "offset" || name == "factor") return {feature};
  if (name != fields_name) return {Dimension::made_up(name == "moved" ? "iteration" : "sweep")};
  feature_axes.insert(feature_axes.begin(), cluster);
  return feature_axes;
}

Json json_of(const Fit& fit) { return {{"k", fit.k}, {"inertia", fit.inertia.nearest()}, {"rmse", fit.rmse}}; }

Json sweep_json(const Fits& fits) {
  Json sweep;
  for (const Fit& fit : fits.by_k) {
    sweep.push_back(json_of(fit));
    sweep.back()["score"] = std::isnan(fit.score) ? Json() : json_number(fit.score);
  }
  return sweep;
}

// Then a k beyond those that were tried may be better still.
bool is_best_at_edge(const Fits& fits) {
  return fits.by_k.size() > 1 && (fits.best.k == fits.by_k.front().k || fits.best.k == fits.by_k.back().k);
}

class Kmeans {
 public:
  explicit Kmeans(Context& context)
      : context_(context),
        options_(context.step.options<KmeansOptions>()),
        features_(context.open_table(), options_.axis),
        input_(features_.matrix()) {
    const Index k = options_.ks.back();
    if (k > input_.rows()) throw bad_input("-k {} is more than the {} rows of {}", k, input_.rows(), input_.name());
    if (input_.columns() == 0) throw bad_input("{} has no columns", input_.name());
    weights_ = open_weights(context, features_, options_.weights);
    start_ = open_start(context, features_);
    method_ = choose_method();

    // The true shapes are known only at the end. These serve a dry run, and find a full disk early.
    const std::vector<double> by_column(options_.standardize ? input_.columns() : 0);
    declare(k, false,
            small_results(std::vector<Index>(k), {std::vector<Fit>(options_.ks.size())}, {by_column, by_column},
                          options_.sweeps));
  }

  const Features& features() const { return features_; }
  bool is_minibatch_by_size() const { return is_chosen_by_size() && method_ == KmeansMethod::minibatch; }

  // A fit by Lloyd's iterations that proves longer than this guess can still move to a GPU.
  Workload workload() const {
    const Index k = options_.ks.back();
    const bool is_lloyd = method_ == KmeansMethod::lloyd;
    const bool trains = !is_lloyd || seeding_named(options_.init) == Seeding::trained;
    const auto training = is_lloyd ? seeding_passes(input_.rows(), input_.columns(), k) : options_.passes;
    Footprint footprint{.model_bytes = is_lloyd ? 4 * Clustering::bytes_per_limb(k, input_.columns()) : 0};
    double passes =
        is_lloyd ? 1 + static_cast<double>(std::min<Index>(options_.max_iterations, options_.tolerance == 0 ? 30 : 8))
                 : 0;
    if (trains) {
      Trainer::add_to(footprint, input_, k, training);
      passes += 2 + Schedule(input_.rows(), input_.columns(), k, training).passes();
    }
    const Index meetings = std::reduce(options_.ks.begin(), options_.ks.end(), 16 * std::ssize(options_.ks));
    return workload_of(input_, k, passes * static_cast<double>(meetings * std::min<Index>(options_.restarts, 1000)),
                       footprint.model_bytes);
  }

  Json operator()(Executor& executor, Journal& journal) {
    method_ = continue_method(journal, method_, is_chosen_by_size());
    const bool is_lloyd = method_ == KmeansMethod::lloyd;
    const Index k = options_.ks.back();
    StoredCentroids given = start_ == nullptr ? StoredCentroids{} : read_centroids(*start_);
    const Scaling scaling = options_.standardize ? standardize(executor, input_) : Scaling{};
    Points points(executor, {.input = input_,
                             .weights = weights_.get(),
                             .scaling = scaling,
                             .is_cosine = options_.is_cosine,
                             .given = given.sizes,
                             .incomplete = options_.incomplete,
                             .footprint = is_lloyd ? lloyd_footprint(executor, input_, options_)
                                                   : Minibatch::footprint(executor, input_, k, options_.passes),
                             .keeps_rows_on_host = !is_lloyd || start_ == nullptr || options_.max_iterations > 5,
                             .scratch_folder = context_.results.folder()});
    if (start_ != nullptr) leave_out_columns(given, points.is_left_out());

    Centroids centroids(points, is_lloyd ? points.space() : sketched_space(executor, points.space(), k), k);
    const auto method = is_lloyd ? make_lloyd(points, centroids, options_)
                                 : std::make_unique<Minibatch>(points, centroids, options_.passes);
    Json result;
    fit_all(points, centroids, *method, journal, options_,
            {given.values.as<double>(), static_cast<std::size_t>(given.values.size())}, [&](const Fits& fits) {
              write(points, centroids, *method, fits.best.k,
                    small_results(method->sizes(), fits, scaling, options_.sweeps));
              result = report(points, method->sizes(), fits);
            });
    return result;
  }

 private:
  bool is_chosen_by_size() const {
    return options_.method == KmeansMethod::automatic && !options_.passes && !options_.names_lloyd_option;
  }

  KmeansMethod choose_method() const {
    if (options_.method != KmeansMethod::automatic) return options_.method;
    const double work = static_cast<double>(count_of(input_.shape())) * static_cast<double>(options_.ks.back());
    return options_.passes || (is_chosen_by_size() && work >= most_small_work) ? KmeansMethod::minibatch
                                                                               : KmeansMethod::lloyd;
  }

  void leave_out_columns(StoredCentroids& given, const std::vector<std::uint8_t>& is_left_out) const {
    const Index columns = input_.columns();
    for (Index column = 0; column < columns; ++column) {
      if (!is_left_out.empty() && is_left_out[column] != 0) {
        for (Index at = column; at < given.values.size(); at += columns) given.memory.data<double>()[at] = 0;
      } else if (!given.is_left_out.empty() && given.is_left_out[column] != 0) {
        throw bad_input("--init {} lacks column {}, which the data has", start_->name(), column);
      }
    }
  }

  std::vector<Target> declare(Index k, bool leaves_out_columns, const std::vector<SmallResult>& small) const {
    const bool may_be_missing =
        input_.missing().declared || (weights_ != nullptr && weights_->missing().declared) || options_.is_cosine;
    std::vector targets{labels_target(features_, may_be_missing),
                        Target::of("centroids", Type::f64, {k, input_.columns()}, leaves_out_columns)};
    for (const SmallResult& result : small) targets.push_back(result.target);
    const auto feature_axes = dimensions_of(features_.table(), features_.axes());
    if (feature_axes.size() > 1 && !std::ranges::all_of(feature_axes, &std::string::empty, &Dimension::name)) {
      Shape shape = lengths_of(features_.table().shape(), features_.axes());
      shape.insert(shape.begin(), k);
      targets.push_back(Target::of(fields_name, Type::f64, shape, leaves_out_columns));
    }
    if (options_.writes_distances)
      targets.push_back(distances_target(features_, may_be_missing, !options_.standardize && !options_.is_cosine));
    for (Target& target : targets) {
      const std::string& name = target.spec.name;
      target.of_model = name != "labels" && name != "distances";
      target.spec.shape_is_a_guess =
          name == "moved" || (options_.sweeps && (name == "centroids" || name == fields_name || name == "sizes"));
      if (target.of_model) target.spec.dimensions = model_dimensions(name, feature_axes);
      if (name == "offset" || (name.starts_with("centroid") && !options_.is_cosine))
        target.spec.units = units_of(features_.table());
    }
    return context_.results.declare(targets);
  }

  void write(Points& points, const Centroids& centroids, Method& method, Index k,
             const std::vector<SmallResult>& small) const {
    const TimedWhole timed(points.executor().seconds().write);
    Results& results = context_.results;
    const auto targets = declare(k, !points.is_left_out().empty(), small);
    results.lay_out();
    const Progress::Stage stage(points.executor().progress(), "writing");
    method.read_results(options_.writes_distances, [&](Worker& worker, const Batch& batch, Range rows) {
      store_labels(worker, batch, Region::flat(rows), points.space(), targets[0],
                   options_.writes_distances ? &targets.back() : nullptr);
    });
    if (!context_.world.is_root()) return;
    for (const Target& target : targets) {
      if (target.spec.name.starts_with("centroid")) write_centroids(points, centroids, k, target);
    }
    for (std::size_t i = 0; i < small.size(); ++i)
      results.write(targets[2 + i], Region::flat({0, std::ssize(small[i].words)}), small[i].words.data());
  }

  void write_centroids(Points& points, const Centroids& centroids, Index k, const Target& target) const {
    const Range all{0, k * input_.columns()};
    const auto& is_left_out = points.is_left_out();
    constexpr Index step = 1 << 16;
    points.executor().for_all(all.pieces(step), [&](Worker& worker, Index number) {
      const Range piece = all.piece(number, step);
      if (is_left_out.empty()) return worker.store(target, Region::flat(piece), centroids.data() + piece.begin);
      auto values = copy_to_host(worker.backend(), centroids.data() + piece.begin, piece.size());
      for (Index i = 0; i < piece.size(); ++i) {
        if (is_left_out[(piece.begin + i) % input_.columns()] != 0) values[i] = fill_value<double>();
      }
      context_.results.write(target, Region::flat(piece), values.data());
    });
  }

  Json report(const Points& points, std::span<const Index> sizes, const Fits& fits) const {
    const Fit& best = fits.best;
    Json result = json_of(best);
    if (method_ == KmeansMethod::lloyd) {
      result.update({{"method", "lloyd"},
                     {"iterations", best.moved.size()},
                     {"converged", best.converged},
                     {"moved", best.moved}});
    } else {
      const Schedule schedule(input_.rows(), input_.columns(), best.k, options_.passes);
      result.update({{"method", "minibatch"},
                     {"passes", schedule.passes()},
                     {"steps", schedule.steps()},
                     {"iterations", 0},
                     {"converged", nullptr},
                     {"moved", best.moved}});
    }
    result.update({{"rows", input_.rows()},
                   {"columns", input_.columns()},
                   {"rows_left_out", input_.rows() - std::reduce(sizes.begin(), sizes.end())},
                   {"columns_left_out", std::ranges::count(points.is_left_out(), 1)}});
    if (options_.sweeps) result.update({{"sweep", sweep_json(fits)}, {"best_k_at_edge", is_best_at_edge(fits)}});

    if (context_.results.is_verifying()) return result;
    if (const Index unused = std::ranges::count(sizes, 0); unused > 0)
      context_.world.say(fmt::format("{} of {} clusters are in use", best.k - unused, best.k));
    if (is_best_at_edge(fits))
      context_.world.say(fmt::format(
          "the best k, {}, is at the edge of those that were tried, so a better one may lie beyond", best.k));
    return result;
  }

  Context& context_;
  const KmeansOptions& options_;
  Features features_;
  const Input& input_;  // its matrix
  std::shared_ptr<const Input> weights_;
  const Input* start_ = nullptr;
  KmeansMethod method_ = KmeansMethod::lloyd;
};

Computation prepare_kmeans(Context& context) {
  const Kmeans kmeans(context);
  const auto describe_model = [&context, features = kmeans.features()](Attributes& attributes) {
    attributes.merge(feature_attributes(features, context));
    attributes["method"] = stored_result(attributes)["method"].get<std::string>();
    attributes["metric"] = context.step.options<KmeansOptions>().is_cosine ? "cosine" : "euclidean";
    attributes.merge(
        report::table_attributes(context.inputs().front(), context.step.selection, context.results.folder()));
  };
  return kmeans.features().adapted({.compute = kmeans,
                                    .workload = kmeans.workload(),
                                    .is_one_pass = false,
                                    .amend = describe_model,
                                    .reports_stages = true,
                                    .choice = kmeans.is_minibatch_by_size() ? "minibatch" : ""});
}

std::string summarize_kmeans(const Step& /*step*/, const Json& report) {
  const Json& result = report["result"];
  if (!result.contains("sweep")) return list_values(result);
  Table table{{"k", "inertia", "rmse", "score", ""}};
  for (const Json& fit : result["sweep"]) {
    const auto number = [&](const char* name) {
      return fit[name].is_number() ? fmt::format("{:.6g}", fit[name].get<double>()) : value_text(fit[name]);
    };
    table.push_back({value_text(fit["k"]), number("inertia"), number("rmse"), number("score"),
                     fit["k"] == result["k"] ? "kept" : ""});
  }
  return aligned(table) + list_values(result);
}

}  // namespace

Operation kmeans_operation() { return {kmeans_command(), prepare_kmeans, report::kmeans_figures, summarize_kmeans}; }

}  // namespace shardrun
