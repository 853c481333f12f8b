#include "array/stack.hpp"
#include "formats/format.hpp"
#include "kernels/kmeans/every_pair.hpp"
#include "ops/common/operation.hpp"
#include "ops/kmeans/feature_record.hpp"
#include "ops/kmeans/figures/figures.hpp"
#include "ops/kmeans/files.hpp"
#include "ops/kmeans/labeller.hpp"
#include "ops/kmeans/stored_model.hpp"
#include "ops/predict/every_pair.hpp"

namespace shardrun {
namespace {

using namespace kmeans;

struct PredictOptions {
  std::string model;
  std::string axis;
  std::string weights;
  std::optional<Index> top;
  bool all_distances = false;
  bool squared = false;
};

// Preparing a filter takes longer than it takes this many rows to meet every centroid.
constexpr Index most_unfiltered_rows = 32;

std::string centroids_of(const std::string& model) { return model + ":/centroids"; }

class Predict {
 public:
  explicit Predict(Context& context)
      : context_(context),
        options_(context.step.options<PredictOptions>()),
        features_(context.open_table(), options_.axis),
        input_(features_.matrix()),
        model_(context.open_whole(model_is_array() ? options_.model : centroids_of(options_.model), "model")),
        k_(model_.rows()),
        top_(static_cast<int>(options_.top.value_or(1))) {
    // A job's check may stand in for a model that an earlier step has yet to write.
    const StoredModel* given = context.step.model.get();
    const Attributes stored = model_is_written() ? read_attributes(model_file()) : Attributes{};
    const Attributes& attributes = given != nullptr ? given->attributes : stored;
    if (context.world.is_root() && !context.step.joins_as_is) check_features(attributes);
    if (model_.columns() != input_.columns()) {
      throw bad_input("the model {} has {} columns, but {} has {}", model_.name(), model_.columns(), input_.name(),
                      input_.columns());
    }
    if (k_ * model_.columns() == 0 || k_ > max_clusters)
      throw bad_input("{} must hold from 1 to {} centroids", model_.name(), max_clusters);
    if (top_ > k_) throw bad_input("--top {} is more than the {} centroids of {}", top_, k_, model_.name());
    if (top_ > 1 && input_.columns() > Coding::most_int8_columns)
      throw bad_input("--top takes up to {} columns, but {} has {}", Coding::most_int8_columns, input_.name(),
                      input_.columns());

    is_cosine_ = has_cosine_metric(attributes);
    is_standardized_ = given != nullptr ? !given->scaling.offsets.empty() : model_has({"/offset", "/factor"});
    weights_ = open_weights(context, features_, options_.weights);
    const bool may_be_missing = input_.missing().declared || (weights_ && weights_->missing().declared) || is_cosine_;
    targets_ = {labels_target(features_, may_be_missing),
                distances_target(features_, may_be_missing, !is_cosine_ && !is_standardized_ && !options_.squared)};
    const auto add_axis = [](Target& target, const char* name, Index length) {
      target.spec.dimensions.resize(target.spec.shape.size());
      target.spec.dimensions.push_back(Dimension::made_up(name));
      target.spec.shape.push_back(length);
    };
    for (Target& target : targets_) {
      if (options_.top) add_axis(target, "nearest", top_);
    }
    if (options_.all_distances) add_axis(targets_[1], "cluster", k_);
    targets_ = context.results.declare(targets_);
  }

  const Features& features() const { return features_; }
  Workload workload() const { return workload_of(input_, k_, 2 * static_cast<double>(k_ + 16)); }

  Json operator()(Executor& executor, Journal& journal) const {
    std::shared_ptr<const StoredModel> model = context_.step.model;
    if (!model || !model->centroids) model = load_model(executor);
    const bool are_few = !executor.on_gpu() && top_ == 1 && input_.rows() <= most_unfiltered_rows;
    options_.all_distances || are_few ? measure_every_pair(executor, journal, *model)
                                      : filter(executor, journal, *model);
    return {{"k", k_}, {"rows", input_.rows()}};
  }

 private:
  PointsRequest request_for(const StoredModel& model, const Footprint& footprint) const {
    return {.input = input_,
            .weights = weights_.get(),
            .scaling = model.scaling,
            .is_cosine = is_cosine_,
            .given = model.centroids->sizes,
            .is_left_out = model.centroids->is_left_out,
            .footprint = footprint,
            .keeps_rows_on_host = false,
            .scratch_folder = context_.results.folder()};
  }

  void store_distances(Worker& worker, const Batch& batch, Range rows, const Space& space) const {
    const Region region = Region::of_rows(rows, batch.labels_per_row);
    const Output out = worker.output(targets_[1], region);
    options_.squared ? worker.backend().run(PutSquares{batch, space.metric.scale, out})
                     : worker.backend().kmeans().put_roots(batch, space.metric.scale, out);
    worker.store({&targets_[1], 1}, region);
  }

  Batch with_room_for_labels(Worker& worker, Batch batch) const {
    batch.labels = worker.scratch<Label>(slot::labels, batch.rows.rows * top_);
    batch.distances = worker.scratch<double>(slot::distances, batch.rows.rows * top_);
    batch.labels_per_row = top_;
    return batch;
  }

  void measure_every_pair(Executor& executor, Journal& journal, const StoredModel& model) const {
    Points points(executor, request_for(model, EveryPair::footprint(executor, input_.columns(), k_)));
    const EveryPair pairs(points, *model.centroids, k_);
    Pass pass(executor, journal, {input_.rows()}, Axis::all, points.rows().demands());
    pass.for_all_tiles([&](Worker& worker, const Tile& tile, Index) {
      const Batch nearest = with_room_for_labels(worker, points.rows().unlabelled(worker, tile.steps));
      const Batch all = pairs.measure(worker, nearest);
      store_distances(worker, options_.all_distances ? all : nearest, tile.steps, points.space());
      worker.store(targets_[0], Region::flat(tile.steps), nearest.labels);
    });
  }

  void filter(Executor& executor, Journal& journal, const StoredModel& model) const {
    // A GPU is fastest on large batches, and soon done with all the rows that it can hold.
    const bool labels_ahead = executor.on_gpu() && top_ == 1 && !journal.has_resumed();
    Footprint footprint = Labeller::footprint(executor, input_.columns(), k_, top_);
    footprint.rows.keeps_distances = labels_ahead;
    footprint.rows.scratch_row_bytes += 20 * Index{top_};
    Points points(executor, request_for(model, footprint));
    Centroids centroids(points, sketched_space(executor, points.space(), k_), k_);
    {
      const Timed timed(executor.seconds().read);
      centroids.set(model.centroids->values);
    }
    std::optional<Timed> labelling(executor.seconds().label);
    const Labeller labeller(executor, centroids, k_, top_);
    LabelledRows& rows = points.rows();
    const bool is_labelled = labels_ahead && rows.is_on_device(rows.source().range);
    if (is_labelled)
      rows.relabel(true, Halves::take,
                   [&](Worker& worker, const Batch& batch, Range) { labeller.label(worker, batch); });
    labelling.reset();
    std::optional<TimedWhole> writing;
    if (is_labelled) writing.emplace(executor.seconds().write);

    Pass pass(executor, journal, {input_.rows()}, Axis::all,
              is_labelled && executor.world().size() == 1 ? Demands{12, 24} : rows.demands());
    pass.for_all_tiles([&](Worker& worker, const Tile& tile, Index) {
      const bool is_kept = is_labelled && rows.is_on_device(tile.steps);
      const Batch batch = is_kept ? rows.labels_of(worker, tile.steps)
                                  : with_room_for_labels(worker, rows.unlabelled(worker, tile.steps));
      if (!is_kept) labeller.label(worker, batch);
      store_distances(worker, batch, tile.steps, points.space());
      worker.store(targets_[0], Region::of_rows(tile.steps, top_), batch.labels);
    });
  }

  // Then it is a KmeansModel, or holds only the centroids.
  bool model_is_array() const { return context_.step.arrays.contains(options_.model); }

  std::string model_file() const {
    std::string file;
    for_each_named_file(*model_.sources().front(), [&](const std::string& name, Index) { file = name; });
    return file;
  }

  bool model_is_written() const {
    bool is_written = false;
    for_each_file(*model_.sources().front(), [&](const InputFile& file) { is_written = file.bytes >= 0; });
    return is_written;
  }

  bool model_has(std::initializer_list<std::string_view> paths) const {
    const auto is_wanted = [&](const Listed& listed) { return std::ranges::count(paths, listed.path) > 0; };
    return model_is_written() && std::ranges::any_of(list_datasets(model_file()), is_wanted);
  }

  void check_features(const Attributes& attributes) const {
    const std::string fields = fmt::format("/{}", fields_name);
    std::optional<Input> shaped;
    if (attribute_or_empty<std::vector<std::string>>(attributes, "feature_dimensions").size() > 1 &&
        model_has({fields})) {
      ChunkCache& cache = *context_.cache();
      const auto parts = PackedList<Part>::of(Part::of(model_file(), fields, {}, cache));
      shaped.emplace(Sources{std::make_shared<Stack>(options_.model, parts, cache)}, Selection{}, ReadOptions{}, 0);
    }
    require_same_features(features_, context_, options_.model, attributes, shaped ? *shaped : model_);
    if (model_is_array() && !context_.step.model) require_same_features(features_, context_, model_, predict_and_model);
  }

  std::shared_ptr<const StoredModel> load_model(Executor& executor) const {
    const Timed timed(executor.seconds().read);
    StoredModel model;
    if (context_.step.model) {
      model.scaling = context_.step.model->scaling;
    } else if (is_standardized_) {
      model.read_scaling(model_.columns(), [&](const char* name) -> const Input& {
        return context_.open_whole(options_.model + ":/" + name, "model");
      });
    }
    model.load_centroids(executor.lead().backend(), model_, is_cosine_);
    return std::make_shared<const StoredModel>(std::move(model));
  }

  Context& context_;
  const PredictOptions& options_;
  Features features_;
  const Input& input_;  // its matrix
  const Input& model_;
  std::shared_ptr<const Input> weights_;
  Index k_;
  int top_;
  bool is_cosine_ = false;
  bool is_standardized_ = false;
  std::vector<Target> targets_;
};

void check_predict(StepCheck& check) {
  const auto& options = check.step.options<PredictOptions>();
  if (!options.weights.empty() && !options.squared)
    check.mistakes.push_back(
        {"weights", fmt::format("{0}weights needs {0}squared, whose values it multiplies", check.dashes())});
  if (!options.all_distances || !options.top) return;
  check.mistakes.push_back(
      {"top", fmt::format("{0}top cannot go with {0}all-distances, which keeps the centroids in their own order",
                          check.dashes())});
}

Computation prepare_predict(Context& context) {
  const Predict predict(context);
  return predict.features().adapted(
      {.compute = predict, .workload = predict.workload(), .is_one_pass = false, .reports_stages = true});
}

}  // namespace

Operation predict_operation() {
  const ValueType<std::string> model{{.kind = ValueKind::input, .name = "KMEANS_OUT.h5", .input = centroids_of},
                                     parse_path};
  const Options own{
      required(option("model", &PredictOptions::model, model, "an output of kmeans")),
      features_option(&PredictOptions::axis),
      option("top", &PredictOptions::top, takes::count("M", 1, max_clusters),
             "the M nearest centroids of each row, in order"),
      option("all-distances", &PredictOptions::all_distances, takes::nothing(),
             "each row's distance from every centroid"),
      option("squared", &PredictOptions::squared, takes::nothing(), "write the squares of the distances"),
      option("weights", &PredictOptions::weights, takes::operand(), "one weight a row, which multiplies its squares"),
      nan_option(NanPolicy::skip)};  // a row with a NaN gets the label -1 and a distance of NaN
  return {{.name = "predict",
           .summary = "Each row's nearest centroid in a saved model",
           .example = "points.h5:/data --model clusters.h5 -o labels.h5",
           .options = join({own, reading_options(), running_options()}),
           .check = check_predict},
          prepare_predict,
          report::predict_figures};
}

}  // namespace shardrun
