#include "report/array.hpp"

#include "array/stack.hpp"
#include "report/html.hpp"

namespace shardrun::report {
namespace {

Input open_input(const std::string& file, const std::string& path, ChunkCache& cache) {
  const auto part = PackedList<Part>::of(Part::of(file, path, {}, cache));
  return {{std::make_shared<Stack>(file, part, cache)}, {}, {}, cache.limit()};
}

}  // namespace

Array::Array(const std::string& file, const std::string& name, ChunkCache& cache)
    : name_(name), input_(open_input(file, "/" + name, cache)) {}

std::string Array::units() const { return shortened(input_.schema().units); }

std::string Array::title() const { return with_units(escaped(name_), units()); }

std::string Array::dimension_name(std::size_t axis) const { return shortened(input_.schema().dimension_names()[axis]); }

Numbers Array::pick(Index first, Index stride, const std::vector<Index>& indices) const {
  constexpr Index most_values_a_pick = 64;  // beyond this, reading each alone is quicker than reading those between
  const auto [low, high] = std::ranges::minmax(indices);
  const bool is_dense = (high - low) * stride < most_values_a_pick * std::ssize(indices);
  const Numbers line = is_dense ? read(Range{low * stride, high * stride + 1}.shifted(first)) : Numbers();
  Numbers values;
  values.reserve(indices.size());
  for (const Index index : indices)
    values.push_back(is_dense ? line[(index - low) * stride] : at(first + index * stride));
  return values;
}

std::string Array::text_of(Number value) const {
  return std::isnan(value) && input_.missing().declared ? "missing" : number_text(value, is_whole());
}

std::string Array::quantity_at(Index element) const {
  const Number value = at(element);
  return text_of(value) + (std::isnan(value) || units().empty() ? "" : " " + units());
}

}  // namespace shardrun::report
