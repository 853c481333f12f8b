// A ring of shared-memory slots that one warp fills from global memory while others read them.
// Hopper's copy engine does the filling; older GPUs use cp.async. The assembly is written out because the first
// releases of CUDA 12 lack <cuda/ptx>.
#pragma once

#include "kernels/cuda/runtime.cuh"

namespace shardrun::gpu {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
inline constexpr bool built_for_hopper = true;
#else
inline constexpr bool built_for_hopper = false;
#endif

__device__ inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

__device__ inline uint2 load_shared_pair(unsigned address) {
  uint2 pair;
  asm volatile("ld.shared.v2.b32 {%0, %1}, [%2];" : "=r"(pair.x), "=r"(pair.y) : "r"(address) : "memory");
  return pair;
}

__device__ inline void copy_piece(unsigned to, const std::byte* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(__cvta_generic_to_global(from)) : "memory");
}

inline constexpr int max_ring_slots = 8;

struct RingBarriers {
  std::uint64_t filled[max_ring_slots];
  std::uint64_t freed[max_ring_slots];

  // By one thread, before a block-wide barrier.
  __device__ void initialize(int reading_warps, int filling_threads = built_for_hopper ? 1 : warp_size) {
    for (int i = 0; i < max_ring_slots; ++i) {
      asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(&filled[i])), "r"(filling_threads));
      asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(&freed[i])), "r"(reading_warps));
    }
    if constexpr (built_for_hopper) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
};

// One warp's place in a ring. Whole warps make every call.
class Ring {
 public:
  __device__ Ring(RingBarriers& barriers, unsigned first_slot, int slots, int slot_bytes)
      : barriers_(shared_address(&barriers)), first_slot_(first_slot), slots_(slots), slot_bytes_(slot_bytes) {}

  __device__ unsigned slot() const { return first_slot_ + at_ * slot_bytes_; }

  __device__ unsigned end() const { return first_slot_ + slots_ * slot_bytes_; }

  __device__ void advance() {
    if (++at_ < slots_) return;
    at_ = 0;
    lap_ ^= 1;
  }

  // For slots that are filled once and read again and again.
  __device__ void rewind() { at_ = lap_ = 0; }

  __device__ void wait_until_filled() const { wait(filled(), lap_); }

  __device__ void release() const {
    __syncwarp();
    if (lane_index() == 0) asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(freed()) : "memory");
  }

  // Filling is begin_fill(), copies of that many bytes in all, and end_fill().
  __device__ void begin_fill(int bytes) const {
    wait_until_freed();
    if constexpr (built_for_hopper) {
      __syncwarp();
      if (lane_index() == 0)
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(filled()), "r"(bytes) : "memory");
    }
  }

  __device__ void copy(int offset, const std::byte* from, int bytes) const {
    if constexpr (built_for_hopper) {
      if (lane_index() != 0) return;
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                       slot() + offset),
                   "l"(__cvta_generic_to_global(from)), "r"(bytes), "r"(filled())
                   : "memory");
    } else {
      for (int i = 16 * lane_index(); i < bytes; i += 16 * warp_size) copy_piece(slot() + offset + i, from + i);
    }
  }

  // On Hopper: the box of a two-dimensional tensor map that starts at this place.
  __device__ void copy_box(int offset, const void* map, int column, int row) const {
    if (lane_index() != 0) return;
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::"r"(
            slot() + offset),
        "l"(map), "r"(column), "r"(row), "r"(filled())
        : "memory");
  }

  __device__ void end_fill() { built_for_hopper ? advance() : end_copies(); }

  // Threads that gather pieces by cp.async fill a slot between these two instead.
  __device__ void wait_until_freed() const { wait(freed(), lap_ ^ 1); }

  __device__ void end_copies() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(filled()) : "memory");
    advance();
  }

  // Before the filling warp exits.
  __device__ static void finish_fills() {
    if constexpr (!built_for_hopper) asm volatile("cp.async.wait_all;" ::: "memory");
  }

 private:
  __device__ unsigned filled() const { return barriers_ + 8 * at_; }
  __device__ unsigned freed() const { return filled() + 8 * max_ring_slots; }

  __device__ static void wait(unsigned barrier, int lap) {
    for (int done = 0; done == 0;) {  // NOLINT(bugprone-infinite-loop): the assembly sets it
      if constexpr (built_for_hopper) {
        asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p;}"
                     : "=r"(done)
                     : "r"(barrier), "r"(lap)
                     : "memory");
      } else {
        asm volatile("{.reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p;}"
                     : "=r"(done)
                     : "r"(barrier), "r"(lap)
                     : "memory");
      }
    }
  }

  unsigned barriers_;
  unsigned first_slot_;
  int slots_;
  int slot_bytes_;
  int at_ = 0;
  int lap_ = 0;
};

}  // namespace shardrun::gpu
