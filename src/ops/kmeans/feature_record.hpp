// What a model records of its features, and the check that the data of predict has the same ones.
#pragma once

#include "ops/common/features.hpp"

namespace shardrun::kmeans {

// The centroids again, in the shape of the features. It is written if those are several axes with names.
inline constexpr const char* fields_name = "centroid_fields";

inline constexpr std::string_view predict_and_model = "the data of predict and its model";

// The attributes that the model gets. The coordinates of the features are those of its centroids.
Attributes feature_attributes(const Features& features, const Context& context);

// `model` names a model with these attributes. `centroids` has the axes of its features after the first. Whatever
// either side does not declare is taken to agree.
void require_same_features(const Features& features, const Context& context, const std::string& model,
                           const Attributes& attributes, const Input& centroids);
// The same for bare centroids, whose own axes say what their features are. `pair` names the two for a message.
void require_same_features(const Features& features, const Context& context, const Input& centroids,
                           std::string_view pair);

}  // namespace shardrun::kmeans
