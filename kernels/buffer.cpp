#include "kernels/buffer.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <new>

namespace shardrun {

Buffer Buffer::host(Index bytes) {
  constexpr Index huge_page = Index{2} << 20;
  const bool large = bytes >= huge_bytes;
  const Index alignment = large ? huge_page : 64;
  void* data = std::aligned_alloc(alignment, round_up(std::max<Index>(bytes, 1), alignment));
  if (data == nullptr) throw std::bad_alloc();
  // Page faults would otherwise cost more than reading the data.
  if (large) madvise(data, bytes, MADV_HUGEPAGE);
  return {data, bytes, std::free};
}

}  // namespace shardrun
