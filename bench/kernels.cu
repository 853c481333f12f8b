// Times the one-pass kernels on data already on the GPU, beside CUB and a plain copy, and checks each result.
// Usage: bench_kernels [GiB of input, default 4] [scan, to time nothing else]
#include <cstdio>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <string>

#include "bench/timing.cuh"
#include "kernels/add.hpp"
#include "kernels/cuda/for_each.cuh"
#include "kernels/random.hpp"
#include "kernels/scan.hpp"
#include "kernels/scan_chain.hpp"
#include "kernels/sos.hpp"

namespace shardrun::bench {
namespace {

constexpr std::array widths{1,  2,  3,  4,   5,   7,   8,   12,   16,   17,   32,  33,
                            50, 64, 65, 100, 128, 129, 300, 1000, 1024, 4095, 4096};

template <class T>
void fill_normal(Backend& backend, T* values, Index count) {
  gpu::for_each({stream_of(backend)}, count,
                [=] SHARDRUN_HD(Index i) { values[i] = static_cast<T>(Random(1).normal(i)); });
}

void copy_by_kernel(Backend& backend, uint4* to, const uint4* from, Index count) {
  gpu::for_each({stream_of(backend)}, count, [=] SHARDRUN_HD(Index i) { to[i] = from[i]; });
}

// Adds up the words, each scrambled with its place.
std::int64_t checksum(Backend& backend, const std::uint32_t* words, Index count, std::int64_t* sum) {
  constexpr Index threads = 1 << 18;
  backend.fill(sum, 0, sizeof(*sum));
  gpu::for_each({stream_of(backend)}, threads, [=] SHARDRUN_HD(Index thread) {
    std::uint64_t own = 0;
    for (Index i = thread; i < count; i += threads) own += Random(words[i]).bits(i);
    shared_add(sum, static_cast<std::int64_t>(own));
  });
  std::int64_t on_host = 0;
  backend.copy(&on_host, sum, sizeof(on_host));
  backend.wait();
  return on_host;
}

template <class T>
class Suite {
 public:
  Suite(Backend& backend, Index bytes)
      : backend_(backend),
        count_(bytes / Index{sizeof(T)}),
        input_(backend.allocate(bytes)),
        output_(backend.allocate(8 * count_)),
        scratch_(backend.allocate(64 << 20)),
        fault_(backend.allocate(8)) {
    fill_normal(backend, values(), count_);
    backend.copy(fault_.data(), &no_index, 8);
    // The driver's copy is not always the fastest one.
    copy_rate_ = std::max(rate(2 * bytes, [&] { backend.copy(output_.data(), values(), bytes); }), rate(2 * bytes, [&] {
                            copy_by_kernel(backend, output_.data<uint4>(), input_.data<uint4>(), bytes / 16);
                          }));
    std::printf("\n%s, %ld values; a copy moves %.0f GB/s\n", std::string(name_of(type)).c_str(), count_, copy_rate_);
  }

  void run(bool only_scans) {
    scan<T>();
    if constexpr (type != Type::f64) scan<double>();
    if (only_scans) return;
    sum();
    add();
    for (const int width : widths) sos(width);
    for (const int width : widths) column_sums(width);
  }

 private:
  static constexpr Type type = sizeof(T) == 4 ? Type::f32 : Type::f64;

  T* values() const { return input_.data<T>(); }
  View matrix(Index width) const { return {values(), type, count_ / width, width}; }
  Output output(Type out_type) const { return {output_.data(), fault_.data<std::int64_t>(), out_type}; }

  template <class Work>
  double rate(Index bytes, Work work) {
    return static_cast<double>(bytes) / median_seconds(backend_, work) / 1e9;
  }

  template <class Value>
  double fetch(const Value* place) {
    Value value{};
    backend_.copy(&value, place, sizeof(value));
    backend_.wait();
    return value;
  }

  static void report(const std::string& name, double ours, const char* peer, double theirs, double target) {
    std::printf("%-24s %5.0f GB/s  %4.0f%% of %s (%.0f)%s\n", name.c_str(), ours, 100 * ours / theirs, peer, theirs,
                ours < target * theirs ? "  BELOW TARGET" : "");
  }

  static void expect(const char* what, double got, double wanted, double tolerance) {
    if (!(std::abs(got - wanted) <= tolerance))
      throw std::runtime_error(std::string(what) + " is wrong: " + std::to_string(got) + ", not " +
                               std::to_string(wanted));
  }

  // Leaves the sums at the start of the output.
  double sum_rate(Index width) {
    const View tile = matrix(width);
    const auto state = Summaries::over(scratch_.data(), width, {.sum = true});
    StatOutputs outputs;
    outputs[Stat::sum] = output(Type::f64);
    const double measured = rate(tile.bytes(), [&] {
      backend_.clear(state);
      backend_.accumulate(tile, {1, tile.rows, width}, 0, state);
    });
    backend_.finish(state, type, tile.rows, outputs);
    return measured;
  }

  // CUB's sum in float64, which is close enough to check ours.
  double reference_sum(Index count) {
    std::size_t bytes = scratch_.bytes() - 256;
    gpu::check(cub::DeviceReduce::Sum(scratch_.data() + 256, bytes, values(), scratch_.data<double>(), count,
                                      stream_of(backend_)),
               "summing");
    return fetch(scratch_.data<double>());
  }

  void sum() {
    std::size_t bytes = scratch_.bytes();
    const double theirs = rate(input_.bytes(), [&] {
      gpu::check(
          cub::DeviceReduce::Sum(scratch_.data(), bytes, values(), output_.data<T>(), count_, stream_of(backend_)),
          "summing");
    });
    const double ours = sum_rate(1);
    expect("the sum", fetch(output_.data<double>()), reference_sum(count_), 1e-6);
    report("exact sum", ours, "CUB", theirs, 0.95);
  }

  void column_sums(int width) {
    const double ours = sum_rate(width);
    double total = 0;
    for (int column = 0; column < width; ++column) total += fetch(output_.data<double>() + column);
    expect("the total of the columns", total, reference_sum(matrix(width).size()), 1e-6);
    report("column sums, width " + std::to_string(width), ours, "copy", copy_rate_, 0.9);
  }

  template <class Out>
  void scan() {
    const Type out_type = sizeof(Out) == 4 ? Type::f32 : Type::f64;
    const Index moved = count_ * Index{sizeof(T) + sizeof(Out)};
    std::size_t bytes = scratch_.bytes();
    const double theirs = rate(moved, [&] {
      gpu::check(cub::DeviceScan::InclusiveScanInit(scratch_.data(), bytes, values(), output_.data<Out>(),
                                                    cuda::std::plus<Out>{}, Out{}, static_cast<unsigned>(count_),
                                                    stream_of(backend_)),
                 "scanning");
    });
    const ScanTile tile{.values = matrix(count_), .lines = {1, count_, 1}, .carries = scratch_.data()};
    const auto in_three_kernels = [&](const ScanTile& some) {
      backend_.run(scan::Totals{some});
      backend_.run(scan::Advance::through(some, nullptr));
      backend_.run(scan::Apply{some, output(out_type)});
    };
    const auto in_one_pass = [&](const ScanTile& some) { scan::Chain{some, nullptr, output(out_type)}.run(backend_); };
    const auto checksum_of = [&](const auto& way, const ScanTile& some) {
      backend_.fill(output_.data(), 0xff, output_.bytes());
      way(some);
      return checksum(backend_, output_.data<std::uint32_t>(), output_.bytes() / 4, scratch_.data<std::int64_t>());
    };
    ScanTile ragged = tile;
    ragged.lines = {count_ / 100'003, 100'003, 1};
    ragged.exclusive = true;
    for (const ScanTile& some : {ragged, tile}) {
      if (checksum_of(in_three_kernels, some) != checksum_of(in_one_pass, some))
        throw std::runtime_error("the scan in one pass has other bits than the one in three kernels");
    }
    const double ours = rate(moved, [&] { in_one_pass(tile); });
    for (const Index count : {count_ / 3, count_})
      expect("a prefix", fetch(output_.data<Out>() + count - 1), reference_sum(count), sizeof(Out) == 4 ? 1e-2 : 1e-6);
    report("scan to " + std::string(name_of(out_type)), ours, "CUB", theirs, 0.95);
  }

  void add() {
    const Index half = count_ / 2;
    const double ours = rate(3 * half * Index{sizeof(T)}, [&] {
      backend_.run(elementwise::Add{matrix(1).slice(0, half), matrix(1).slice(half, half), output(type)});
    });
    expect("the last sum", fetch(output_.data<T>() + half - 1),
           static_cast<T>(fetch(values() + half - 1) + fetch(values() + 2 * half - 1)), 0);
    report("add", ours, "copy", copy_rate_, 0.9);
  }

  void sos(int width) {
    const View tile = matrix(width);
    const double ours =
        rate(tile.bytes() + 8 * tile.rows, [&] { backend_.run(SumSquares{tile, false, output(Type::f64)}); });
    double wanted = 0;
    for (Index i = tile.size() - width; i < tile.size(); ++i) wanted += std::pow(fetch(values() + i), 2);
    expect("the last row's sum of squares", fetch(output_.data<double>() + tile.rows - 1), wanted, 1e-12 * wanted);
    report("sos, width " + std::to_string(width), ours, "copy", copy_rate_, 0.9);
  }

  Backend& backend_;
  Index count_;
  Buffer input_;
  Buffer output_;
  Buffer scratch_;
  Buffer fault_;
  double copy_rate_ = 0;
};

}  // namespace
}  // namespace shardrun::bench

int main(int argc, char** argv) try {
  using namespace shardrun;
  const Index bytes = Index{std::clamp(argc > 1 ? std::stoi(argv[1]) : 4, 1, 8)} << 30;
  const auto backend = make_gpu_backend(0);
  const bool only_scans = argc > 2 && std::string(argv[2]) == "scan";
  bench::Suite<float>(*backend, bytes).run(only_scans);
  bench::Suite<double>(*backend, bytes).run(only_scans);
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_kernels: %s\n", error.what());
  return 1;
}
