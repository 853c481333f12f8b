// Reads the metadata of one array, from .zarray in Zarr 2 or zarr.json in Zarr 3.
#pragma once

#include "formats/zarr/element_type.hpp"
#include "formats/zarr/layout.hpp"

namespace shardrun::zarr {

struct ArrayMetadata {
  int version = 3;
  Shape shape;
  ElementType element;
  Shape chunk_shape;
  std::vector<std::string> codec_names;  // in the order of writing
  // An array that is sound may still have a type or codec that cannot be read. Then `refusal` says so, after its name.
  Layout layout;
  std::string refusal;
  bool has_labels = false;          // it is a list of texts, and `layout` gives their characters end to end
  bool has_varying_labels = false;  // it is a list of texts of any length, and `layout` gives their chunks

  // Damage throws a Failure.
  static ArrayMetadata parse(const json& document);
};

}  // namespace shardrun::zarr
