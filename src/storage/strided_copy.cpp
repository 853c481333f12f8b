#include "storage/strided_copy.hpp"

#include <span>
#include <vector>

namespace shardrun {
namespace {

using Axes = std::span<const StridedCopy::Axis>;

Axes axes_of(const StridedCopy& block) { return {block.axes.data(), block.axes.size()}; }

// Calls visit(offset in the source, place) for each run.
template <class Visit>
void for_each_run(Axes axes, Index from, std::byte* to, Visit visit) {
  if (axes.empty()) return visit(from, to);
  const auto [count, from_step, to_step] = axes.back();
  if (axes.size() == 1) {
    for (Index i = 0; i < count; ++i) visit(from + i * from_step, to + i * to_step);
    return;
  }
  for (Index i = 0; i < count; ++i)
    for_each_run(axes.first(axes.size() - 1), from + i * from_step, to + i * to_step, visit);
}

// From the first byte of the source to the last.
Index span_of(const StridedCopy& block) {
  Index span = block.run;
  for (const StridedCopy::Axis& axis : block.axes) span += (axis.count - 1) * axis.from_step;
  return span;
}

}  // namespace

void StridedCopy::repeat(Axis axis) {
  if (axis.count == 1) return;
  const Axis inner = axes.empty() ? Axis{run, 1, 1} : axes.back();
  if (axis.from_step == inner.count * inner.from_step && axis.to_step == inner.count * inner.to_step) {
    (axes.empty() ? run : axes.back().count) *= axis.count;
  } else {
    axes.push_back(axis);
  }
}

Index StridedCopy::bytes() const {
  Index bytes = run;
  for (const Axis& axis : axes) bytes *= axis.count;
  return bytes;
}

void StridedCopy::copy_from(const std::byte* source) const {
  const auto copy = [&](auto bytes) {
    for_each_run(axes_of(*this), from, to, [=](Index at, std::byte* place) { std::memcpy(place, source + at, bytes); });
  };
  // A run of one value is moved without a call.
  switch (run) {
    case 1: return copy(std::integral_constant<int, 1>{});
    case 2: return copy(std::integral_constant<int, 2>{});
    case 4: return copy(std::integral_constant<int, 4>{});
    case 8: return copy(std::integral_constant<int, 8>{});
    default: return copy(run);
  }
}

void StridedCopy::read_from(const File& file, Index offset) const {
  if (axes.empty()) return file.read(to, run, offset + from);
  constexpr Index most_staged = Index{256} << 10;
  constexpr Index widest_gap = Index{8} << 10;  // reading through it costs as much as one more call
  const Index span = span_of(*this);
  if (span <= most_staged && span - bytes() <= (axes.back().count - 1) * widest_gap + bytes()) {
    thread_local std::vector<std::byte> staged(most_staged);
    file.read(staged.data(), span, offset + from);
    return StridedCopy{0, to, run, axes}.copy_from(staged.data());
  }
  const Axis outer = axes.back();
  for (const auto& [first, count] :
       {std::pair{Index{0}, outer.count / 2}, std::pair{outer.count / 2, outer.count - outer.count / 2}}) {
    StridedCopy half{from + first * outer.from_step, to + first * outer.to_step, run, axes};
    half.axes.pop_back();
    half.repeat({count, outer.from_step, outer.to_step});
    half.read_from(file, offset);
  }
}

void StridedCopy::fill_with(const std::byte* pattern, Index pattern_bytes) const {
  for_each_run(axes_of(*this), 0, to, [&](Index, std::byte* place) {
    if (pattern_bytes == 1) return void(std::memset(place, static_cast<int>(*pattern), run));
    std::memcpy(place, pattern, pattern_bytes);
    for (Index done = pattern_bytes; done < run; done *= 2)
      std::memcpy(place + done, place, std::min(done, run - done));
  });
}

}  // namespace shardrun
