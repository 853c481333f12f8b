#include "engine/sink.hpp"

#include <fmt/ranges.h>

#include "array/part.hpp"
#include "core/box.hpp"
#include "core/error.hpp"
#include "kernels/output.hpp"

namespace shardrun {

Target Target::of(std::string name, Type type, Shape shape, bool may_be_missing) {
  Target target{{std::move(name), type, std::move(shape)}};
  if (may_be_missing)
    target.spec.fill_bits = with_type(type, []<class T>(T) -> std::uint64_t { return bits_of(fill_value<T>()); });
  return target;
}

std::string Target::describe(Index element) const {
  if (spec.shape.empty()) return "";
  if (spec.shape.size() > 1 && by_column) {
    Shape indices;
    for_each_box(spec.shape, {element, element + 1}, [&](const Box& box, Index) { indices = box.start; });
    return fmt::format(" at ({})", fmt::join(indices, ", "));
  }
  return by_column ? fmt::format(" at column {}", element) : " at " + describe_place(spec.shape, element);
}

void Target::require_same(Range elements, const std::byte* first, const std::byte* second) const {
  const Index bytes = elements.size() * size_of(spec.type);
  if (bytes == 0 || std::memcmp(first, second, bytes) == 0) return;
  const Index at = (std::mismatch(first, first + bytes, second).first - first) / size_of(spec.type);
  throw failure("--verify: /{} differs on the CPU{}", spec.name, describe(elements.begin + at));
}

}  // namespace shardrun
