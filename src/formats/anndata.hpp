// How AnnData, in HDF5 and in Zarr alike, marks a group that stands for one array.
#pragma once

#include "formats/attribute_reader.hpp"

namespace shardrun {

// The group holds `values` and `mask`.
bool is_nullable(const AttributeReader& group);
// The group holds `codes` and `categories`.
bool is_categorical(const AttributeReader& group);
// The group holds `data`, `indices` and `indptr`.
bool is_marked_sparse(const AttributeReader& group);

std::string categorical_refusal(const std::string& name, std::string_view codes);
// What is not applied to the `data` of a sparse matrix.
constexpr const char* sparse_indices = "the indices of its sparse matrix (its zeros are left out)";

// Refuses, by `name`, a group that stands for a categorical column or a sparse matrix.
void refuse_coded_group(const std::string& name, const AttributeReader& group, bool has_sparse_parts);

}  // namespace shardrun
