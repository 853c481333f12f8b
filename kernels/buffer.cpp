#include "kernels/buffer.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <new>

namespace shardrun {

Buffer Buffer::host(Index bytes) {
  constexpr Index huge_page = Index{2} << 20;
  // Page faults would otherwise cost more than reading the data. A last huge page must be worth what it wastes.
  const Index in_huge_pages = std::min(round_up(bytes, huge_page), (bytes + bytes / 8) / huge_page * huge_page);
  const Index alignment = in_huge_pages > 0 ? huge_page : 64;
  void* data = std::aligned_alloc(alignment, round_up(std::max<Index>(bytes, 1), alignment));
  if (data == nullptr) throw std::bad_alloc();
  if (in_huge_pages > 0) madvise(data, in_huge_pages, MADV_HUGEPAGE);
  return {data, bytes, std::free};
}

}  // namespace shardrun
