#include "api/kmeans_model.hpp"

#include "api/arrays.hpp"
#include "api/callers_gpu.hpp"
#include "api/errors.hpp"
#include "api/result_files.hpp"
#include "ops/kmeans/feature_record.hpp"

namespace shardrun {
namespace {

Input whole_array(const Result& result, const std::string& name) {
  const Array& array = result[name];
  ArrayView view = array.view();
  view.nan_is_missing = array.fill_bits.has_value();
  const std::string title = "the model's " + name;
  return {{std::make_shared<MemorySource>(title, caller_array(title, view), ReadOptions{})}, {}, {}, 0};
}

KmeansModel::State state_of(const Result& result) {
  const CallersGpu restored;
  const Input centroids = whole_array(result, "centroids");
  std::deque<Input> scaling;
  const auto open = [&](const char* name) -> const Input& { return scaling.emplace_back(whole_array(result, name)); };
  const bool is_scaled = result.arrays.contains("offset") || result.arrays.contains("factor");
  auto model = std::make_shared<const kmeans::StoredModel>(kmeans::StoredModel::read(
      centroids, result.attributes.empty() ? Attributes{} : parse_attributes(result.attributes),
      is_scaled ? kmeans::StoredModel::Opener(open) : nullptr));
  ArrayView view = result[result.arrays.contains(kmeans::fields_name) ? kmeans::fields_name : "centroids"].view();
  if (rows_of(view.shape) != centroids.rows() || columns_of(view.shape) != centroids.columns())
    throw bad_input("the model's {} do not have the shape of its centroids", kmeans::fields_name);
  view.data = model->centroids.values.data();
  view.dtype = Dtype::float64;
  view.gpu = on_host;
  return {std::move(model), std::move(view)};
}

}  // namespace

KmeansModel::KmeansModel(const Result& result)
    : state_(as_callers_error([&] { return std::make_shared<const State>(state_of(result)); })) {}

}  // namespace shardrun
