// Checks that axes which are lined up mean the same. Callers pass over these checks under `--join as-is`.
#pragma once

#include "array/input.hpp"

namespace shardrun {

// One of two axes that are lined up.
struct LinedUpAxis {
  std::string owner;  // the array or file, for messages
  std::string name;   // of the dimension; it may be empty
  Index length = 0;
  std::function<std::optional<Coordinate>(Range indices)> coordinate;
  std::vector<std::string> labels;                    // empty if the indices have no names
  std::function<std::string(Index index)> file_at{};  // if the owner is many files: the file and row of an index

  // Whatever the schema's functions refer to must outlast the result.
  static LinedUpAxis of(std::string owner, const Schema& schema, std::size_t axis);
  static LinedUpAxis of(std::string owner, std::string name, Coordinate whole);
};

// "`what` must agree in ...", with the way to waive that.
Error disagreement(std::string_view what, const std::string& how);

// Throws unless the coordinates and the labels of both agree, where both have them. Times may count from different
// epochs. Axes of different lengths are left to the caller. `what` is plural, as in "INPUTs side by side".
void require_same_coordinates(const LinedUpAxis& one, const LinedUpAxis& other, std::string_view what);
// The same for some rows of sources that have equally many.
void require_same_rows(const Sources& sources, Range rows, std::string_view what);
// The same for every axis of two inputs of one shape, whose dimensions must not come in different orders either.
void require_same_axes(const Input& one, const Input& other, std::string_view what);

}  // namespace shardrun
