#include "comm/collectives.hpp"

#ifdef SHARDRUN_NCCL
#include <dlfcn.h>
#include <nccl.h>

#include <future>
#include <thread>

namespace shardrun {
namespace {

// NCCL is loaded only when it is used: it is large, and a machine without GPUs may not have it.
class Library {
  static void* open() {
    void* handle = dlopen("libnccl.so.2", RTLD_NOW);
    if (handle == nullptr) throw failure("cannot load NCCL ({}); --comm mpi works without it", dlerror());
    return handle;
  }

  void* handle_ = open();

 public:
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument names a member
#define SHARDRUN_NCCL_FUNCTION(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(dlsym(handle_, #name))
  SHARDRUN_NCCL_FUNCTION(ncclGetUniqueId);
  SHARDRUN_NCCL_FUNCTION(ncclCommInitRank);
  SHARDRUN_NCCL_FUNCTION(ncclAllReduce);
  SHARDRUN_NCCL_FUNCTION(ncclAllGather);
  SHARDRUN_NCCL_FUNCTION(ncclGetErrorString);
  SHARDRUN_NCCL_FUNCTION(ncclGetLastError);
#undef SHARDRUN_NCCL_FUNCTION

  void check(ncclResult_t result) const {
    if (result != ncclSuccess)
      throw failure("NCCL failed: {}. {}", ncclGetErrorString(result), ncclGetLastError(nullptr));
  }
};

// The communicator is never destroyed: that takes up to half a second, and the process is about to end.
class NcclCollectives final : public Collectives {
 public:
  NcclCollectives(World& world, int gpu) : world_(world) {
    ncclUniqueId id{};
    if (world.is_root()) nccl_.check(nccl_.ncclGetUniqueId(&id));
    world.broadcast(std::as_writable_bytes(std::span(&id, 1)));
    std::packaged_task start([nccl = nccl_, id, gpu, size = world.size(), rank = world.rank()] {
      ncclComm_t communicator = nullptr;
      if (cudaSetDevice(gpu) != cudaSuccess) throw failure("cannot start NCCL on GPU {}", gpu);
      nccl.check(nccl.ncclCommInitRank(&communicator, size, id, rank));
      return communicator;
    });
    communicator_ = start.get_future().share();
    // Detached, so that a run that fails meanwhile does not wait for it.
    std::thread(std::move(start)).detach();
  }

  std::string_view name() const override { return "nccl"; }

  void combine(Backend& backend, const std::int64_t* from, std::int64_t* to, Index count, Combine how) override {
    nccl_.check(nccl_.ncclAllReduce(from, to, count, ncclInt64, how == Combine::sum ? ncclSum : ncclMin, ready(),
                                    stream_of(backend)));
  }

  void gather(Backend& backend, const void* mine, void* all, Index bytes) override {
    nccl_.check(nccl_.ncclAllGather(mine, all, bytes, ncclUint8, ready(), stream_of(backend)));
  }

 private:
  static cudaStream_t stream_of(const Backend& backend) { return static_cast<cudaStream_t>(backend.stream()); }

  // NCCL would wait for ever for a rank that has failed, so the ranks agree first.
  ncclComm_t ready() {
    // Its start, too, waits for every rank.
    while (communicator_.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) world_.poll();
    ncclComm_t communicator = communicator_.get();
    world_.agree();
    return communicator;
  }

  World& world_;
  Library nccl_;
  std::shared_future<ncclComm_t> communicator_;
};

}  // namespace

std::unique_ptr<Collectives> make_nccl_collectives(World& world, int gpu) {
  return std::make_unique<NcclCollectives>(world, gpu);
}

}  // namespace shardrun
#else
std::unique_ptr<shardrun::Collectives> shardrun::make_nccl_collectives(World& /*world*/, int /*gpu*/) {
  throw bad_input("this program was built without NCCL");
}
#endif
