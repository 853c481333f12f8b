// NumPy's basic indexing, such as [:, 1, 10:50:2].
#pragma once

#include <optional>
#include <string>

#include "core/region.hpp"

namespace shardrun {

// `count` indices of one axis, `step` apart. The step may be negative.
struct Progression {
  Index first = 0;
  Index count = 0;
  Index step = 1;

  Index at(Index number) const { return first + number * step; }
  // From the least to the greatest of some of the indices.
  Range hull(Range numbers) const;
  bool operator==(const Progression&) const = default;
};

// What a subscript takes of an array of a known shape.
struct AxisPicks {
  std::vector<Progression> taken;                // for each axis of the array
  std::vector<std::optional<std::size_t>> axes;  // for each axis of the result, the array's; nothing for a new one

  Shape shape() const;
};

class Subscript {
 public:
  // Takes the text with its brackets. Gives nothing if that is not a subscript.
  static std::optional<Subscript> parse(std::string_view text);

  // Without spaces.
  const std::string& text() const { return text_; }
  // How many axes its indices and slices spell out.
  Index spelt_axes() const;
  // Throws if an index is out of range, naming the array.
  AxisPicks apply_to(const Shape& shape, const std::string& name) const;
  // A bound on the rows from the first that is read to the last, whatever the shape, if `selected` rows of the result
  // are read.
  Index most_rows(Index selected) const;

 private:
  enum class Kind : std::uint8_t { index, slice, ellipsis, new_axis };

  struct Item {
    Kind kind = Kind::slice;
    std::optional<Index> start;
    std::optional<Index> stop;
    Index step = 1;

    static std::optional<Item> parse(const std::string& text);
    Progression slice_of(Index length) const;
  };

  std::string text_;
  std::vector<Item> items_;
};

// The text before any brackets at its end.
std::string without_subscript(const std::string& text);

}  // namespace shardrun
