// The library's own duplicate of an MPI communicator, and the lock around every call of MPI.
#pragma once

#include <mutex>

#include "comm/mpi.hpp"
#include "comm/world.hpp"

namespace shardrun {

// Threads take turns in MPI, so that MPI_THREAD_SERIALIZED is enough. The program asks for MPI_THREAD_MULTIPLE only
// where it must, since Open MPI then drops UCX, and with it InfiniBand, if UCX was built without threads.
std::unique_lock<std::mutex> mpi_turn();

class Communicator {
 public:
  // A collective call. MPI must have been started.
  explicit Communicator(MpiHandle original);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  int rank() const;
  int size() const;
  std::vector<int> ranks_on_this_host() const;

  // Runs a non-blocking collective to its end. A blocking one would keep its turn while it waited for a stopped rank.
  template <class Call, class... Arguments>
  void complete(Call call, Arguments... arguments) const {
    MPI_Request request = MPI_REQUEST_NULL;
    {
      const auto turn = mpi_turn();
      check(call(arguments..., handle_, &request));
    }
    await(request);
  }

  // Replaces every rank's bytes by the merge of them all.
  void merge(std::span<std::byte> bytes, Merge how) const;

  static void await(MPI_Request& request);

 private:
  static void check(int status);

  MPI_Comm handle_{};
};

}  // namespace shardrun
