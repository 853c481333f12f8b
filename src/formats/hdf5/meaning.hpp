// Gathers what a data set, its groups and its file say about the meaning of its numbers, in any writer's convention.
#pragma once

#include "formats/hdf5/dataset.hpp"
#include "formats/hdf5/locate.hpp"

namespace shardrun::h5 {

struct Meaning {
  Conventions conventions;
  bool is_netcdf = false;
  std::string mask_path;
};

Meaning meaning_of(const Located& located);
Annotations annotations_of(const Located& located, const Meaning& meaning);

}  // namespace shardrun::h5
