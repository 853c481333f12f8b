// The kernels that read a caller's array on a GPU, run here on the CPU and compared with the host's own reading.
#include <gtest/gtest.h>

#include <random>

#include "array/input.hpp"
#include "array/memory_source.hpp"
#include "array/permuted.hpp"
#include "kernels/find_nan.hpp"

namespace shardrun {
namespace {

// Few byte values, so that NaNs, zeros of either sign and the limits of integers are all common.
std::vector<std::uint8_t> awkward_bytes(std::size_t count) {
  constexpr std::array<std::uint8_t, 6> common{0, 0, 0, 0x7f, 0x80, 0xff};
  std::mt19937 random(count);
  std::vector<std::uint8_t> bytes(count);
  for (std::uint8_t& byte : bytes) byte = common.at(random() % common.size());
  return bytes;
}

struct Reading {
  Shape shape;
  Shape steps;  // in values
  Selection selection;
  Permuted::Order order;  // or none
};

// Empty if a value is refused.
std::vector<char> read_as_if_on(int gpu, const Reading& reading, CallerArray array, const ReadOptions& options) {
  array.values.gpu = gpu;
  std::shared_ptr<const Source> source = std::make_shared<MemorySource>("x", array, options);
  if (!reading.order.empty()) source = std::make_shared<Permuted>(source, reading.order);
  const Input input({source}, reading.selection, options, 1 << 20);
  const Region region{input.columns() + 1, input.rows() - 1, input.columns() - 1, input.columns()};
  std::vector<char> bytes(region.size() * size_of(input.type()));
  if (gpu >= 0) {
    std::int64_t fault = no_index;
    const std::optional<GpuArray> there = input.on_gpu();
    if (!there) throw std::logic_error("the array would pass through the host");
    there->read(*make_cpu_backend(), region, bytes.data(), &fault);
    EXPECT_TRUE(fault == no_index || there->may_refuse());
    return fault == no_index ? bytes : std::vector<char>{};
  }
  try {
    input.read(region, bytes.data());
    return bytes;
  } catch (const Error&) {
    return {};
  }
}

TEST(GpuArray, GivesWhatTheHostReads) {
  const auto bytes = awkward_bytes(20'001);
  const auto mask = awkward_bytes(2'000);
  const std::vector<Reading> readings{
      {.shape = {9, 7}, .steps = {7, 1}},
      {.shape = {9, 7}, .steps = {-1, 20}, .selection = {.rows = Range{2, 8}, .columns = {{1, 5}}}},
      {.shape = {9, 7}, .steps = {15, 2}, .selection = {.transpose = true, .rows = Range{3, 6}}},
      {.shape = {5, 3, 4}, .steps = {1, 0, -50}, .selection = {.rows = Range{1, 5}}},
      {.shape = {5, 3, 4}, .steps = {12, 4, 1}, .order = {2, 0, 1}}};
  const std::vector<ReadOptions> rules{
      {}, {.nan = NanPolicy::skip}, {.nan = NanPolicy::error}, {.missing = {0, -1, 127.5}}};
  for (std::size_t number = 0; number < type_names.size(); ++number) {
    const auto type = static_cast<Type>(number);
    for (const Reading& reading : readings) {
      Shape strides = reading.steps;
      for (Index& stride : strides) stride *= size_of(type);
      CallerArray array{.values = {&bytes[10'001], type, reading.shape, strides}};  // which is not aligned
      for (const bool is_masked : {false, true}) {
        if (is_masked) array.mask = MemoryArray{&mask[1'000], Type::u8, reading.shape, reading.steps};
        for (const ReadOptions& options : rules) {
          ASSERT_EQ(read_as_if_on(0, reading, array, options), read_as_if_on(-1, reading, array, options))
              << name_of(type) << ", reading " << &reading - readings.data() << ", rules " << &options - rules.data();
        }
      }
    }
  }
}

TEST(FindNan, FindsOneAnywhereAndTakesNoInfinityForOne) {
  const auto backend = make_cpu_backend();
  for (const Type type : {Type::f16, Type::bf16, Type::f32, Type::f64}) {
    with_type(type, [&]<class T>(T) {
      if constexpr (is_float_v<T>) {
        constexpr Index count = 301;
        const Buffer memory = Buffer::host((count + 1) * size_of(type));
        const Bits<T> negative_infinity = bits_of(static_cast<T>(-infinity));
        for (Index at = 0; at <= count; ++at) {
          std::fill_n(memory.data<Bits<T>>(), count + 1, negative_infinity);
          ++memory.data<Bits<T>>()[at];
          std::int64_t found = 0;
          backend->run(FindNan{{memory.data(), type, count, 1}, &found});
          ASSERT_EQ(found != 0, at < count) << name_of(type) << " at " << at;
        }
      }
    });
  }
}

}  // namespace
}  // namespace shardrun
