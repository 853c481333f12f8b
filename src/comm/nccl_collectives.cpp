#include "comm/collectives.hpp"

#ifdef SHARDRUN_NCCL
#include <dlfcn.h>
#include <nccl.h>

#include <thread>

namespace shardrun {
namespace {

// NCCL is loaded only when it is used: it is large, and a machine without GPUs may not have it.
class Module {
 public:
  Module() : handle_(dlopen("libnccl.so.2", RTLD_NOW)) {
    if (handle_ == nullptr) throw failure("cannot load NCCL ({})", dlerror());
  }

  void* find(const char* name) const {
    void* function = dlsym(handle_, name);
    if (function == nullptr) throw failure("this NCCL is too old to have {}", name);
    return function;
  }

  int version() const {
    int code = 0;
    reinterpret_cast<decltype(&ncclGetVersion)>(find("ncclGetVersion"))(&code);
    return code;
  }

 private:
  void* handle_;
};

struct Library : Module {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument names a member
#define SHARDRUN_NCCL_FUNCTION(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(find(#name))
  SHARDRUN_NCCL_FUNCTION(ncclGetUniqueId);
  SHARDRUN_NCCL_FUNCTION(ncclCommInitRankConfig);
  SHARDRUN_NCCL_FUNCTION(ncclCommGetAsyncError);
  SHARDRUN_NCCL_FUNCTION(ncclCommAbort);
  SHARDRUN_NCCL_FUNCTION(ncclAllReduce);
  SHARDRUN_NCCL_FUNCTION(ncclAllGather);
  SHARDRUN_NCCL_FUNCTION(ncclBroadcast);
  SHARDRUN_NCCL_FUNCTION(ncclGroupStart);
  SHARDRUN_NCCL_FUNCTION(ncclGroupEnd);
  SHARDRUN_NCCL_FUNCTION(ncclGetErrorString);
  SHARDRUN_NCCL_FUNCTION(ncclGetLastError);
#undef SHARDRUN_NCCL_FUNCTION

  void check(ncclResult_t result) const {
    if (result != ncclSuccess && result != ncclInProgress)
      throw failure("NCCL failed: {}. {}", ncclGetErrorString(result), ncclGetLastError(nullptr));
  }
};

std::string dotted(int version) { return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100); }

bool is_idle(cudaStream_t stream) {
  const cudaError_t status = cudaStreamQuery(stream);
  if (status == cudaSuccess) return true;
  if (status != cudaErrorNotReady) throw failure("GPU error while combining: {}", cudaGetErrorString(status));
  cudaGetLastError();  // or the next launch might take it for its own
  return false;
}

// The communicator is non-blocking, so it meets the other ranks on NCCL's own threads. Each collective is polled to its
// end here, so nothing ever blocks on a stream that waits for another rank.
class NcclCollectives final : public Collectives {
 public:
  NcclCollectives(World& world, int gpu) : world_(world) {
    ncclUniqueId id{};
    if (world.is_root()) nccl_.check(nccl_.ncclGetUniqueId(&id));
    world.broadcast(std::as_writable_bytes(std::span(&id, 1)));
    if (const cudaError_t status = cudaSetDevice(gpu); status != cudaSuccess)
      throw failure("cannot start NCCL on GPU {}: {}", gpu, cudaGetErrorString(status));
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    nccl_.check(nccl_.ncclCommInitRankConfig(&communicator_, world.size(), id, world.rank(), &config));
  }

  // Releasing the communicator takes up to half a second. An abort waits for no other rank, and nothing is under way.
  ~NcclCollectives() override {
    if (!world_.hooks().exits_afterwards) nccl_.ncclCommAbort(communicator_);
  }

  std::string_view name() const override { return "nccl"; }

  void combine(Backend& backend, const std::int64_t* from, std::int64_t* to, Index count, Combine how) override {
    if (how == Combine::bit_or) throw std::logic_error("NCCL has no bitwise or");
    run(backend, 8 * count, [&](cudaStream_t stream) {
      return nccl_.ncclAllReduce(from, to, count, ncclInt64, how == Combine::sum ? ncclSum : ncclMin, communicator_,
                                 stream);
    });
  }

  void gather(Backend& backend, const void* mine, void* all, Index bytes) override {
    run(backend, bytes * world_.size(),
        [&](cudaStream_t stream) { return nccl_.ncclAllGather(mine, all, bytes, ncclUint8, communicator_, stream); });
  }

  void gather_parts(Backend& backend, std::byte* array, std::span<const Index> starts) override {
    run(backend, starts.back() - starts.front(), [&](cudaStream_t stream) {
      nccl_.check(nccl_.ncclGroupStart());
      for (int rank = 0; rank < world_.size(); ++rank) {
        std::byte* part = array + starts[rank];
        if (const Index bytes = starts[rank + 1] - starts[rank]; bytes > 0)
          nccl_.check(nccl_.ncclBroadcast(part, part, bytes, ncclUint8, rank, communicator_, stream));
      }
      return nccl_.ncclGroupEnd();
    });
  }

 private:
  // Whether the last call has taken effect. Throws if NCCL has met an error since.
  bool is_settled() const {
    ncclResult_t state = ncclSuccess;
    nccl_.check(nccl_.ncclCommGetAsyncError(communicator_, &state));
    nccl_.check(state);
    return state == ncclSuccess;
  }

  // A broken link need not raise an error, so only time tells.
  template <class Condition>
  static void await(double seconds, const char* what, Condition is_met) {
    for (RunningClock clock; !is_met(); std::this_thread::yield()) {
      if (clock.read() > seconds)
        throw failure("NCCL did not {} in {:.0f} s, though every rank responds; try --comm mpi", what, seconds);
    }
  }

  void await_start() {
    world_.agree();  // a rank that is still reading is no reason to give up
    await(world_.timeouts().with_library(), "start", [&] {
      world_.poll();
      return is_settled();
    });
    has_started_ = true;
  }

  template <class Enqueue>
  void run(Backend& backend, Index bytes, Enqueue enqueue) {
    // NCCL would wait for ever for a rank that has failed, even in a kernel, so the ranks agree first.
    backend.wait();
    if (!has_started_) await_start();
    world_.agree();
    world_.traffic().add(Cargo::payload, bytes);

    constexpr double slowest_bytes_a_second = 1e7;
    const double seconds = world_.timeouts().with_library() + static_cast<double>(bytes) / slowest_bytes_a_second;
    auto* const stream = static_cast<cudaStream_t>(backend.stream());
    try {
      nccl_.check(enqueue(stream));
      await(seconds, "finish combining", [&] { return is_settled() && is_idle(stream); });
    } catch (const Error& error) {
      world_.abandon(error);
    }
  }

  World& world_;
  Library nccl_;
  ncclComm_t communicator_ = nullptr;
  bool has_started_ = false;
};

}  // namespace

std::unique_ptr<Collectives> make_nccl_collectives(World& world, int gpu) {
  if (const std::string cause = why_no_nccl(); !cause.empty()) throw failure("{}; --comm mpi works without it", cause);
  return std::make_unique<NcclCollectives>(world, gpu);
}

std::string why_no_nccl() {
  // Before this version, the threads of a non-blocking communicator touch device 0, which may be another rank's.
  constexpr int least_version = NCCL_VERSION(2, 24, 0);
  try {
    const int version = Module().version();
    return version >= least_version ? ""
                                    : fmt::format("NCCL {} is older than {}", dotted(version), dotted(least_version));
  } catch (const Error& error) {
    return error.what();
  }
}

std::string nccl_version() {
  try {
    return dotted(Module().version());
  } catch (const Error&) {
    return "";
  }
}

}  // namespace shardrun
#else
std::unique_ptr<shardrun::Collectives> shardrun::make_nccl_collectives(World& /*world*/, int /*gpu*/) {
  throw bad_input("{}", why_no_nccl());
}

std::string shardrun::why_no_nccl() { return "this program was built without NCCL"; }

std::string shardrun::nccl_version() { return ""; }
#endif
