// How pandas, AnnData and their kin store what is not a plain array of numbers.
#pragma once

#include "formats/conventions.hpp"
#include "formats/hdf5/locate.hpp"

namespace shardrun::h5 {

bool is_sparse_matrix(hid_t group);

// The data set that holds the values, if a group stands for one array. Refuses, by `name`, a group that stands for an
// array which cannot be read.
std::optional<std::string> values_of_group(hid_t group, const std::string& name);

// Adds that times may be NaT, and that the codes of categories are no values. `group` holds the data set.
void add_frame_conventions(const Located& located, const AttributeSet& group, Conventions& conventions);

// The path, in the file that holds the data set, of an array that is true where a value is missing. Empty for none.
std::string mask_path_of(const Located& located, const AttributeSet& group);

// pandas stores an empty array as one uninitialised value, and its true type and shape as attributes.
bool is_empty_placeholder(const Located& located);

}  // namespace shardrun::h5
