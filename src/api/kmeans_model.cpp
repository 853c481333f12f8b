#include "api/kmeans_model.hpp"

#include "api/arrays.hpp"
#include "api/callers_gpu.hpp"
#include "api/errors.hpp"
#include "api/result_files.hpp"
#include "ops/kmeans/feature_record.hpp"

namespace shardrun {
namespace {

Input whole_array(const Array& array, const std::string& name) {
  if (array.gpu != on_host) wait_for_stream(array.gpu, nullptr);
  ArrayView view = array.view();
  view.nan_is_missing = array.fill_bits.has_value();
  const std::string title = "the model's " + name;
  return {{std::make_shared<MemorySource>(title, caller_array(title, view), ReadOptions{})}, {}, {}, 0};
}

}  // namespace

KmeansModel::State::State(const Result& result) {
  const CallersGpu restored;
  const Array& centroids = result["centroids"];
  kmeans::StoredModel model{.attributes =
                                result.attributes.empty() ? Attributes{} : parse_attributes(result.attributes)};
  if (result.arrays.contains("offset") || result.arrays.contains("factor")) {
    std::deque<Input> opened;
    model.read_scaling(columns_of(centroids.shape), [&](const char* name) -> const Input& {
      return opened.emplace_back(whole_array(result[name], name));
    });
  }
  ArrayView view = result[result.arrays.contains(kmeans::fields_name) ? kmeans::fields_name : "centroids"].view();
  if (rows_of(view.shape) != rows_of(centroids.shape) || columns_of(view.shape) != columns_of(centroids.shape))
    throw bad_input("the model's {} do not have the shape of its centroids", kmeans::fields_name);
  view.data = centroids.data.get();
  view.dtype = centroids.dtype;
  view.gpu = centroids.gpu;
  shared_ = {std::make_shared<const kmeans::StoredModel>(std::move(model)), std::move(view)};
  // A round trip through the host would take longer than labelling millions of rows. Only columns that are left out
  // need it.
  if (centroids.gpu != on_host && !centroids.fill_bits) {
    on_gpu_ = centroids;
  } else {
    copied_ = copy_to_host(centroids);
  }
}

KmeansModel::State::Form KmeansModel::State::copy_to_host(const Array& centroids) const {
  const CallersGpu restored;
  kmeans::StoredModel model = *shared_.model;
  model.load_centroids(*make_cpu_backend(), whole_array(centroids, "centroids"),
                       kmeans::has_cosine_metric(model.attributes));
  ArrayView view = shared_.centroids;
  view.data = model.centroids->values.data;
  view.dtype = Dtype::float64;
  view.gpu = on_host;
  return {std::make_shared<const kmeans::StoredModel>(std::move(model)), std::move(view)};
}

const KmeansModel::State::Form& KmeansModel::State::beside(int gpu) const {
  if (on_gpu_.gpu == on_host) return copied_;
  if (on_gpu_.gpu == gpu) return shared_;
  const std::scoped_lock held(mutex_);
  if (!copied_.model) copied_ = copy_to_host(on_gpu_);
  return copied_;
}

KmeansModel::KmeansModel(const Result& result)
    : state_(as_callers_error([&] { return std::make_shared<const State>(result); })) {}

}  // namespace shardrun
