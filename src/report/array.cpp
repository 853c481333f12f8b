#include "report/array.hpp"

#include <fmt/format.h>

#include "array/stack.hpp"

namespace shardrun::report {
namespace {

Input open_input(const std::string& file, const std::string& path, ChunkCache& cache) {
  const auto part = PackedList<Part>::of(Part::of(file, path, {}, cache));
  return {{std::make_shared<Stack>(file, part, cache)}, {}, {}, cache.limit()};
}

}  // namespace

Array::Array(const std::string& file, const std::string& name, ChunkCache& cache)
    : name_(name), input_(open_input(file, "/" + name, cache)) {}

std::string Array::text_of(Number value) const {
  if (std::isnan(value)) return input_.missing().declared ? "missing" : "nan";
  if (!is_whole()) return fmt::to_string(static_cast<double>(value));
  return value < 0 ? fmt::to_string(static_cast<std::int64_t>(value))
                   : fmt::to_string(static_cast<std::uint64_t>(value));
}

}  // namespace shardrun::report
