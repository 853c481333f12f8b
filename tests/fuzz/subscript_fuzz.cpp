// Any text must be no subscript, be refused with a message, or pick only indices that the array has.
#include <cstdint>
#include <cstdlib>

#include "array/subscript.hpp"
#include "core/error.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardrun;
  const std::string text = fmt::format("[{}]", std::string_view(reinterpret_cast<const char*>(data), size));
  for (const Shape& shape : {Shape{}, Shape{0}, Shape{7, 1, 4}, Shape{max_elements}}) {
    try {
      const auto subscript = Subscript::parse(text);
      if (!subscript) return 0;
      const AxisPicks picks = subscript->apply_to(shape, "array");
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const Range hull = picks.taken.at(axis).hull({0, picks.taken.at(axis).count});
        if (hull.begin < 0 || hull.end > shape[axis]) std::abort();
      }
    } catch (const Error&) {
      continue;
    }
  }
  return 0;
}
