#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/kmeans/coded.cuh"
#include "kernels/cuda/kmeans/counting_sort.cuh"
#include "kernels/cuda/kmeans/row_loops.cuh"
#include "kernels/cuda/kmeans/scratch.cuh"
#include "kernels/kmeans/training_steps.hpp"

namespace shardrun::gpu {
namespace {

__global__ void __launch_bounds__(block_threads)
    list_labels_kernel(SortedBatch batch, int k, unsigned* labels, int* slots) {
  const Index slot = thread_index();
  if (slot >= batch.rows.count) return;
  labels[slot] = sort_key(batch, slot, k);
  slots[slot] = static_cast<int>(slot);
}

__global__ void __launch_bounds__(block_threads)
    find_starts_kernel(const unsigned* sorted, int count, unsigned k, int* starts) {
  if (thread_index() > k) return;
  int before = 0;
  for (int step = 1 << (31 - __clz(count)); step > 0; step /= 2)
    before += before + step <= count && sorted[before + step - 1] < thread_index() ? step : 0;
  starts[thread_index()] = before;
}

class Training final : public kmeans::TrainingOn<RowLoops> {
 public:
  explicit Training(const Stream& stream) : TrainingOn({stream}), stream_(stream) {}

  void sort(const SortedBatch& batch, Index k) override {
    k < CountingSort::most_keys ? sort_by_counting(batch, static_cast<int>(k))
                                : sort_by_radix(batch, static_cast<int>(k));
  }

 private:
  void sort_by_counting(const SortedBatch& batch, int k) {
    const auto sort =
        CountingSort::at(reinterpret_cast<int*>(scratch_.reserve(CountingSort::bytes(batch.rows.count, k))), batch, k);
    stream_.launch(count_keys_kernel, sort.tiles, CountingSort::tile_rows, 0, sort);
    stream_.launch(scan_tiles_kernel, blocks_for(Index{k + 1} * warp_size), block_threads, 0, sort);
    stream_.launch(place_rows_kernel, sort.tiles, CountingSort::tile_rows, 0, sort);
  }

  void sort_by_radix(const SortedBatch& batch, int k) {
    const auto count = static_cast<int>(batch.rows.count);
    const auto sort_pairs = [&](void* memory, std::size_t& bytes, const unsigned* labels, unsigned* sorted,
                                const int* slots) {
      check(cub::DeviceRadixSort::SortPairs(memory, bytes, labels, sorted, slots, batch.slots, count, 0, bit_width(k),
                                            stream_.handle),
            "sorting a batch");
    };
    std::size_t bytes = 0;
    sort_pairs(nullptr, bytes, nullptr, nullptr, nullptr);
    const Index words = round_up(count, 64);
    auto* labels = reinterpret_cast<unsigned*>(scratch_.reserve(12 * words + static_cast<Index>(bytes)));
    unsigned* sorted = labels + words;
    auto* slots = reinterpret_cast<int*>(sorted + words);
    stream_.launch(list_labels_kernel, blocks_for(count), block_threads, 0, batch, k, labels, slots);
    sort_pairs(slots + words, bytes, labels, sorted, slots);
    stream_.launch(find_starts_kernel, blocks_for(k + 1), block_threads, 0, sorted, count, static_cast<unsigned>(k),
                   batch.starts);
  }

  Stream stream_;
  Scratch scratch_;
};

}  // namespace

std::unique_ptr<TrainingKernels> make_training_kernels(const Stream& stream) {
  return std::make_unique<Training>(stream);
}

}  // namespace shardrun::gpu
