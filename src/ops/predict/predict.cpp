#include "formats/format.hpp"
#include "ops/common/operation.hpp"
#include "ops/kmeans/files.hpp"
#include "ops/kmeans/labeller.hpp"
#include "report/charts.hpp"

namespace shardrun {
namespace {

using namespace kmeans;

struct PredictOptions {
  std::string model;
  std::optional<Index> top;
};

std::string centroids_of(const std::string& model) { return model + ":/centroids"; }

class Predict {
 public:
  explicit Predict(Context& context)
      : context_(context),
        options_(context.step.options<PredictOptions>()),
        input_(context.open_table()),
        model_(context.open_whole(model_is_array() ? options_.model : centroids_of(options_.model), "model")),
        k_(model_.rows()),
        top_(static_cast<int>(options_.top.value_or(1))) {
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

    // A dry run may stand in for a model that an earlier step has yet to write.
    is_cosine_ = std::filesystem::exists(model_file()) &&
                 attribute_or_empty<std::string>(read_attributes(model_file()), "metric") == "cosine";
    const Shape shape = options_.top ? Shape{input_.rows(), top_} : Shape{input_.rows()};
    const bool may_be_missing = input_.missing().declared || is_cosine_;
    targets_ = context.results.declare(
        {labels_target(shape, may_be_missing), Target::of("distances", Type::f64, shape, may_be_missing)});
  }

  Workload workload() const { return workload_of(input_, k_, 2 * static_cast<double>(k_ + 16)); }

  Json operator()(Executor& executor, Journal& journal) const {
    std::optional<Timed> reading(executor.seconds().read);
    const StoredCentroids stored = read_centroids(model_);
    const Scaling scaling = read_scaling();
    reading.reset();
    // A GPU is fastest on large batches, and soon done with all the rows that it can hold.
    const bool labels_ahead = executor.on_gpu() && top_ == 1 && !journal.has_resumed();
    Footprint footprint = Labeller::footprint(executor, input_.columns(), k_, top_);
    footprint.rows.keeps_distances = labels_ahead;
    footprint.rows.scratch_row_bytes += 20 * Index{top_};
    Points points(executor, {.input = input_,
                             .scaling = scaling,
                             .is_cosine = is_cosine_,
                             .given = stored.sizes,
                             .is_left_out = stored.is_left_out,
                             .footprint = footprint,
                             .keeps_rows_on_host = false,
                             .scratch_folder = context_.results.folder()});
    Centroids centroids(points, sketched_space(executor, points.space(), k_), k_);
    {
      const Timed timed(executor.seconds().read);
      centroids.set(stored.values.data(), k_);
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
      Batch batch = is_kept ? rows.labels_of(worker, tile.steps) : rows.unlabelled(worker, tile.steps);
      const Region region = Region::of_rows(tile.steps, top_);
      if (!is_kept) {
        batch.labels = worker.scratch<Label>(slot::labels, region.size());
        batch.distances = worker.scratch<double>(slot::distances, region.size());
        batch.labels_per_row = top_;
        labeller.label(worker, batch);
      }
      store_labels(worker, batch, region, points.space(), targets_[0], &targets_[1]);
    });
    return {{"k", k_}, {"rows", input_.rows()}};
  }

 private:
  // Then it holds only the centroids.
  bool model_is_array() const { return context_.step.arrays.contains(options_.model); }

  std::string model_file() const {
    std::string file;
    for_each_named_file(*model_.sources().front(), [&](const std::string& name, Index) { file = name; });
    return file;
  }

  Scaling read_scaling() const {
    const auto is_scaling = [](const Listed& listed) { return listed.path == "/offset" || listed.path == "/factor"; };
    if (model_is_array() || std::ranges::none_of(list_datasets(model_file()), is_scaling)) return {};
    const auto read = [&](const char* name) {
      const Input& values = context_.open_whole(options_.model + ":/" + name, "model");
      if (values.shape() != Shape{model_.columns()})
        throw bad_input("{} needs one value for each of the {} columns", values.name(), model_.columns());
      return read_finite(values);
    };
    return {read("offset"), read("factor")};
  }

  Context& context_;
  const PredictOptions& options_;
  const Input& input_;
  const Input& model_;
  Index k_;
  int top_;
  bool is_cosine_ = false;
  std::vector<Target> targets_;
};

Computation prepare_predict(Context& context) {
  const Predict predict(context);
  return {.compute = predict, .workload = predict.workload(), .is_one_pass = false, .reports_stages = true};
}

report::Figures predict_figures(const report::Result& result) {
  return {.plots = histogram_figure(result.open("labels"), "Rows by cluster", "cluster") +
                   histogram_figure(result.open("distances"), "Distance to the nearest centroid", "distance")};
}

}  // namespace

Operation predict_operation() {
  const ValueType<std::string> model{{.kind = ValueKind::input, .name = "KMEANS_OUT.h5", .input = centroids_of},
                                     parse_path};
  const Options own{required(option("model", &PredictOptions::model, model, "an output of kmeans")),
                    option("top", &PredictOptions::top, takes::count("M", 1, max_clusters),
                           "the M nearest centroids of each row, in order"),
                    nan_option(NanPolicy::skip)};  // a row with a NaN gets the label -1 and a distance of NaN
  return {{.name = "predict",
           .summary = "Each row's nearest centroid in a saved model",
           .example = "points.h5:/data --model clusters.h5 -o labels.h5",
           .options = join({own, reading_options(), running_options()})},
          prepare_predict,
          predict_figures};
}

}  // namespace shardrun
