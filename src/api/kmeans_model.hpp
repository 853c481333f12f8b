// What a KmeansModel holds.
#pragma once

#include <mutex>

#include "ops/kmeans/stored_model.hpp"
#include "shardrun/session.hpp"

namespace shardrun {

class KmeansModel::State {
 public:
  struct Form {
    std::shared_ptr<const kmeans::StoredModel> model;
    ArrayView centroids;  // with the names and coordinates of their axes
  };

  explicit State(const Result& result);

  // The form for a call whose rows lie on that GPU, or on the host. Threads may call at once.
  const Form& beside(int gpu) const;

 private:
  Form copy_to_host(const Array& centroids) const;

  Array on_gpu_;  // the result's own centroids, if they lie there
  Form shared_;   // whose centroids are those, and are checked by each call
  mutable std::mutex mutex_;
  mutable Form copied_;  // made when it is first needed
};

}  // namespace shardrun
