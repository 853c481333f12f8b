// Times histograms of data already on the GPU, beside a plain copy, and checks that every value was counted.
// Usage: bench_histogram [GiB of input, default 4]
#include <cstdio>
#include <numeric>
#include <string>

#include "bench/timing.cuh"
#include "kernels/cuda/for_each.cuh"
#include "kernels/histogram_bins.hpp"
#include "kernels/random.hpp"

namespace shardrun::bench {
namespace {

using namespace histogram;

template <class T>
void fill(Backend& backend, T* values, Index count, double spread) {
  gpu::for_each({stream_of(backend)}, count,
                [=] SHARDRUN_HD(Index i) { values[i] = static_cast<T>(5 + spread * Random(1).normal(i)); });
}

template <class T>
void run(Backend& backend, Type type, Index bytes) {
  const Index count = bytes / Index{sizeof(T)};
  const Buffer input = backend.allocate(bytes);
  const Buffer output = backend.allocate(bytes);
  const Samples samples{{input.data(), type, count, 1}};
  const double copy_rate =
      2e-9 * bytes / median_seconds(backend, [&] { backend.copy(output.data(), input.data(), bytes); });
  const auto report = [&](const std::string& name, auto work) {
    const double rate = 1e-9 * bytes / median_seconds(backend, work);
    std::printf("%s, %-28s %5.0f GB/s  %4.0f%% of a copy (%.0f)\n", std::string(name_of(type)).c_str(), name.c_str(),
                rate, 100 * rate / copy_rate, copy_rate);
  };
  const auto time_bins = [&](const char* name, int bin_count, bool is_logarithmic) {
    std::vector<double> edges;
    for (int i = 0; i <= bin_count; ++i)
      edges.push_back(is_logarithmic ? std::pow(9.0, 1.0 * i / bin_count) : 1 + 8.0 * i / bin_count);
    const DeviceBins bins(backend, edges, is_logarithmic, type);
    const Table table{.words = output.data<std::int64_t>(), .cells = 1, .slots = bins.view().slots()};
    report(std::to_string(bin_count) + name, [&] {
      backend.fill(table.words, 0, 8 * table.size());
      backend.run(Fill{samples, bins.view(), table});
    });
    std::vector<std::int64_t> counts(table.size());
    backend.copy(counts.data(), table.words, 8 * table.size());
    backend.wait();
    if (std::reduce(counts.begin(), counts.end()) != count) throw std::runtime_error("the counts do not add up");
  };
  fill(backend, input.data<T>(), count, 1);
  for (const int bins : {10, 100, 1000, 10000}) time_bins(" bins", bins, false);
  time_bins(" logarithmic bins", 100, true);
  report("finding the range", [&] { backend.run(FindRange{samples, false, output.data<std::int64_t>()}); });
  fill(backend, input.data<T>(), count, 0);
  time_bins(" bins, equal values", 100, false);
}

}  // namespace
}  // namespace shardrun::bench

int main(int count, char** arguments) {
  using namespace shardrun;
  const auto bytes = static_cast<Index>((count > 1 ? std::stod(arguments[1]) : 4) * 0x1p30);
  const auto backend = make_gpu_backend(0);
  bench::run<float>(*backend, Type::f32, bytes);
  bench::run<double>(*backend, Type::f64, bytes);
}
