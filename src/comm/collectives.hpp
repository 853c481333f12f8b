// Collectives over buffers in a device's memory. They follow the back end's queued kernels.
#pragma once

#include "comm/world.hpp"
#include "kernels/backend.hpp"

namespace shardrun {

class Collectives {
 public:
  virtual ~Collectives() = default;

  virtual std::string_view name() const = 0;
  // `from` may equal `to`.
  virtual void combine(Backend& backend, const std::int64_t* from, std::int64_t* to, Index count, Combine how) = 0;
  // `all` takes every rank's bytes, in order.
  virtual void gather(Backend& backend, const void* mine, void* all, Index bytes) = 0;
  // Completes an array of which rank r has the bytes from starts[r] to starts[r + 1].
  virtual void gather_parts(Backend& backend, std::byte* array, std::span<const Index> starts) = 0;
};

// Through host memory, so MPI need not know CUDA.
std::unique_ptr<Collectives> make_mpi_collectives(World& world);

// A collective call. NCCL starts in the background, behind the first reads.
std::unique_ptr<Collectives> make_nccl_collectives(World& world, int gpu);

// Empty unless NCCL is absent or too old on this rank.
std::string why_no_nccl();

// Empty if NCCL cannot be loaded.
std::string nccl_version();

}  // namespace shardrun
