// The ceilings for rows that stream to the GPU: from pinned memory, and from a file in the page cache.
// Usage: bench_transfer FILE
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <filesystem>
#include <thread>

#include "bench/timing.cuh"

namespace shardrun::bench {
namespace {

double pinned_rate(Backend& backend) {
  constexpr Index bytes = Index{1} << 30;
  const Buffer from = backend.allocate_staging(bytes);
  const Buffer to = backend.allocate(bytes);
  return bytes / median_seconds(backend, [&] { backend.copy(to.data(), from.data(), bytes); }) / 1e9;
}

// Every core reads into one pinned buffer while its other is uploaded, and nothing is computed.
double file_rate(Backend& lead, int file, Index size, Index piece) {
  const Index threads = std::thread::hardware_concurrency();
  const Buffer pinned = lead.allocate_staging(2 * threads * piece);
  const Buffer uploaded = lead.allocate(threads * piece);
  std::vector<std::unique_ptr<Backend>> backends(threads);
  for (auto& backend : backends) backend = make_gpu_backend(0);
  const auto pass = [&] {
    std::atomic<Index> next = 0;
    std::vector<std::jthread> pool(threads);
    for (Index thread = 0; thread < threads; ++thread) {
      pool[thread] = std::jthread([&, thread] {
        for (Index turn = 0, offset = 0; (offset = next.fetch_add(piece)) < size; ++turn) {
          std::byte* buffer = pinned.data() + (2 * thread + turn % 2) * piece;
          const Index bytes = pread(file, buffer, piece, offset);
          backends[thread]->wait();
          backends[thread]->copy(uploaded.data() + thread * piece, buffer, bytes);
        }
        backends[thread]->wait();
      });
    }
  };
  return static_cast<double>(size) / median_seconds(lead, pass) / 1e9;
}

}  // namespace
}  // namespace shardrun::bench

int main(int argc, char** argv) try {
  using namespace shardrun;
  const int file = argc == 2 ? open(argv[1], O_RDONLY) : -1;
  if (file < 0) throw std::runtime_error("name a file that can be read");
  const auto backend = make_gpu_backend(0);
  std::printf("ceiling from pinned memory: %.1f GB/s\n", bench::pinned_rate(*backend));
  for (const Index kibibytes : {1024, 2048, 4096}) {
    const auto size = static_cast<Index>(std::filesystem::file_size(argv[1]));
    std::printf("ceiling from the file, in pieces of %ld KiB: %.1f GB/s\n", kibibytes,
                bench::file_rate(*backend, file, size, kibibytes << 10));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_transfer: %s\n", error.what());
  return 1;
}
