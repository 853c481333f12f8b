// What an output says of one axis of a data set.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>

#include "core/region.hpp"
#include "formats/hdf5/attributes.hpp"
#include "kernels/types.hpp"

namespace shardrun {

// Some values of a coordinate, as they are written.
struct CoordinateValues {
  Type type = Type::f64;
  std::vector<std::byte> bytes;
  Attributes attributes;  // CF's, such as units, calendar and flag_meanings

  Index size() const { return std::ssize(bytes) / size_of(type); }

  template <class T>
  static CoordinateValues of(Type type, const std::vector<T>& values, Attributes attributes = {}) {
    const auto* first = reinterpret_cast<const std::byte*>(values.data());
    return {type, {first, first + values.size() * sizeof(T)}, std::move(attributes)};
  }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(type, bytes, attributes);
  }
};

struct Dimension {
  // Gives nothing if the axis has no coordinate at these indices.
  using Reader = std::function<std::optional<CoordinateValues>(Range indices)>;

  // A coordinate over one or more of the input's axes, such as lat(y, x). Its values are read in row-major order.
  struct Auxiliary {
    std::string name;
    std::vector<int> input_axes;
    Reader values;

    // Where each of its axes lies among a data set's, if that has them all.
    std::optional<std::vector<std::size_t>> axes_among(const std::vector<Dimension>& dimensions) const {
      std::vector<std::size_t> axes;
      for (const int axis : input_axes) {
        axes.push_back(std::ranges::find(dimensions, axis, &Dimension::input_axis) - dimensions.begin());
        if (axes.back() == dimensions.size()) return {};
      }
      return axes;
    }
  };

  static constexpr int new_axis = -1;

  std::string name;  // empty if the axis has none
  // It may open files, and involves no other rank. A file is written from the root's, a piece at a time.
  Reader coordinate = [](Range) { return std::optional<CoordinateValues>(); };
  // Tells apart two axes of an input that have the same name.
  int input_axis = new_axis;
  // The operation made up the name, which is written only beside names that mean something to the user.
  bool is_made_up = false;
  // These two are called as `coordinate` is. The labels are the names of the indices, which stand in for a coordinate.
  std::function<std::vector<std::string>()> labels = [] { return std::vector<std::string>(); };
  // A data set keeps those of which it has all the axes.
  std::function<std::vector<Auxiliary>()> auxiliaries = [] { return std::vector<Auxiliary>(); };

  static Dimension made_up(std::string name) { return {.name = std::move(name), .is_made_up = true}; }

  // Copies of the result share the values.
  static Reader reader_of(CoordinateValues values) {
    return [all = std::make_shared<const CoordinateValues>(std::move(values))](Range indices) {
      const auto at = [&](Index index) { return all->bytes.begin() + index * size_of(all->type); };
      return std::optional(CoordinateValues{all->type, {at(indices.begin), at(indices.end)}, all->attributes});
    };
  }
};

}  // namespace shardrun
