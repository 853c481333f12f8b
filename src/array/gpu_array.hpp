// Where an array lies on a GPU and how its values are unpacked, so that a kernel can read it there.
#pragma once

#include <optional>

#include "array/packing.hpp"
#include "formats/memory/memory_array.hpp"
#include "kernels/gather.hpp"

namespace shardrun {

class GpuArray {
 public:
  // The arrays hold `own_rows` of `all_rows`, and the packing has the missing values that `absent` lists. Gives nothing
  // if the kernel cannot follow so many.
  static std::optional<GpuArray> of(const MemoryArray& values, const MemoryArray* mask, const Packing& packing,
                                    std::span<const long double> absent, Range own_rows, Index all_rows);

  // A source that only reshapes it keeps its axes, which then differ from the source's own.
  bool has_shape(const Shape& shape) const { return std::ranges::equal(axes_, shape, {}, &Gather::Axis::length); }
  // Keeps only some indices of an axis.
  void narrow(std::size_t axis, Range indices);
  // Axis i becomes the one that was order[i]. If the ranks hold rows of their own, the first must stay.
  void permute(std::span<const std::size_t> order);
  // From here on a NaN that is not missing is refused.
  void refuse_nan();

  // The values that this rank can read, in row-major order.
  Range held() const;
  // Whether a read may set the fault word. It then tells neither which value was refused nor why.
  bool may_refuse() const { return rules_.refuses_nan || rules_.reserves_mark; }
  // Queues what Input::read() does on the host.
  void read(Backend& backend, const Region& region, void* to, std::int64_t* fault) const;

 private:
  Gather::Place origin_;
  std::vector<Gather::Axis> axes_;
  std::optional<Range> own_rows_;  // unless it has all
  Gather::Rules rules_;
};

}  // namespace shardrun
