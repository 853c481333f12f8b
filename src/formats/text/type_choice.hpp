// Watches the cells go by, and chooses a type that holds them all.
#pragma once

#include "formats/text/cell.hpp"
#include "formats/text/place.hpp"

namespace shardrun::importing {

class TypeChoice {
 public:
  explicit TypeChoice(std::optional<Type> dtype) : dtype_(dtype) {}

  // Returns the cell to keep. `plain` is the text that it was parsed from.
  Cell admit(Cell cell, std::string_view plain, const Place& place);
  void admit_missing() { has_missing_ = true; }

  Type finish() const;
  bool has_missing() const { return has_missing_; }
  bool has_nan() const { return has_nan_; }

 private:
  // Notes an integer that `type` reserves if a value turns out to be missing.
  void watch_for_fill(Cell cell, Type type, const Place& place);

  std::optional<Type> dtype_;
  bool has_missing_ = false;
  bool has_nan_ = false;
  bool needs_float_ = false;
  bool needs_sign_ = false;
  bool needs_unsigned_ = false;
  // Errors that count only if the rest of the file turns out so.
  std::optional<Error> inexact_;
  std::optional<Error> equals_fill_;
};

}  // namespace shardrun::importing
