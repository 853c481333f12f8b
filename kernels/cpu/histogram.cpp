// The CPU's loops for histograms.
#include "kernels/histogram.hpp"

#include <span>

#include "kernels/backend_on.hpp"
#include "kernels/cpu/loops.hpp"

namespace shardrun {
namespace histogram {
namespace {

void add_slots(const Samples samples, const Table table, Index first, std::span<const int> slots) {
  if (samples.cells == nullptr && !table.is_shared) {
    for (const int slot : slots) ++table.words[slot];
    return;
  }
  for (Index i = 0; i < std::ssize(slots); ++i) table.add(samples, first + i, slots[i]);
}

}  // namespace

// Slots are found in vectors, and then counted one by one.
template <class Loops>
void Fill::operator()(Loops& loops) const {
  constexpr Index piece = 1024;
  const Missing missing = samples.values.missing;
  with_slots(samples.values.type, bins, [&]<class T>(T, const auto slot_of) {
    for (Index first = 0; first < samples.values.size(); first += piece) {
      const Index count = std::min(piece, samples.values.size() - first);
      const T* values = samples.values.as<T>() + first;
      std::array<int, piece> slots;
      loops.for_each(count, [=, to = slots.data()](Index i) { to[i] = slot_of(values[i], missing); });
      add_slots(samples, table, first, std::span(slots).first(count));
    }
  });
}

template <class Loops>
void FindRange::operator()(Loops& /*loops*/) const {
  with_kernel_type(samples.values.type, [&]<class T>(T) {
    cpu::with_simd([self = *this](auto) {
      const T* values = self.samples.values.template as<T>();
      const Index size = self.samples.values.size();
      Key<T> least = Found<T>{}.least;
      Key<T> negated_greatest = least;
      const auto take = [&](Index i, bool is_left_out) {
        const auto [low, high] = self.of(values[i], is_left_out);
        least = low < least ? low : least;
        negated_greatest = high < negated_greatest ? high : negated_greatest;
      };
      if (self.samples.cells == nullptr) {
        for (Index i = 0; i < size; ++i) take(i, false);
      } else {
        for (Index i = 0; i < size; ++i) take(i, self.samples.leaves_out(i));
      }
      self.note(Found<T>{least, negated_greatest});
    });
  });
}

}  // namespace histogram

template void run_kernel<cpu::Loops>(Backend&, const histogram::Fill&);
template void run_kernel<cpu::Loops>(Backend&, const histogram::FindRange&);
template void run_kernel<cpu::Loops>(Backend&, const histogram::Finish&);

}  // namespace shardrun
