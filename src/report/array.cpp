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

std::string Array::text_of(Number value) const {
  return std::isnan(value) && input_.missing().declared ? "missing" : number_text(value, is_whole());
}

std::string Array::quantity_at(Index element) const {
  const Number value = at(element);
  return text_of(value) + (std::isnan(value) || units().empty() ? "" : " " + units());
}

}  // namespace shardrun::report
