// Arrays on their way between Python and the library. No values are copied.
#pragma once

#include <nanobind/nanobind.h>

#include "shardrun/array.hpp"

namespace shardrun::python {

namespace nb = nanobind;

// A caller's array, with the objects that keep its memory alive.
struct View {
  ArrayView view;
  std::vector<std::shared_ptr<void>> owners;  // that of the values comes first
};

void bind_arrays(nb::module_& module);

}  // namespace shardrun::python
