#include "array/memory_source.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <barrier>
#include <numeric>
#include <thread>

#include "array/input.hpp"
#include "array/slice.hpp"
#include "shardrun/session.hpp"

namespace shardrun {
namespace {

using Numbers = std::vector<long double>;

template <class T>
std::vector<T> counting(std::size_t count) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), T{0});
  return values;
}

Input input_of(const CallerArray& array, const Selection& selection = {}, const ReadOptions& options = {}) {
  return {{std::make_shared<MemorySource>("x", array, options)}, selection, options, 1 << 20};
}

Numbers all_of(const Input& input) { return input.read_numbers(Region::flat({0, count_of(input.shape())})); }

TEST(MemorySource, ReadsAnyStridesFromTheHostAndThroughADevice) {
  const auto values = counting<std::int32_t>(400'000);
  constexpr Index start = 200'000;
  const Shape shape{37, 3, 41};
  // Row-major, column-major, reversed, broadcast, and with gaps too wide to fetch.
  for (const Shape& steps : {Shape{123, 41, 1}, {1, 37, 111}, {-123, 41, -1}, {0, 1, 0}, {5000, -2, 7}}) {
    MemoryArray array{&values[start], Type::i32, shape, {4 * steps[0], 4 * steps[1], 4 * steps[2]}};
    const Region region{2 * 123 + 30, 33, 80, 123};
    std::vector<std::int32_t> expected;
    for (Index at = 0; at < region.size(); ++at) {
      const Index element = region.element(at);
      expected.push_back(
          values[start + element / 123 * steps[0] + element / 41 % 3 * steps[1] + element % 41 * steps[2]]);
    }
    for (array.gpu = -1; array.gpu <= 0; ++array.gpu) {
      std::vector<std::int32_t> found(region.size());
      MemoryReader("x", array, make_cpu_backend()).read(region, found.data());
      EXPECT_EQ(found, expected) << steps[0] << " on device " << array.gpu;
    }
  }
}

TEST(MemorySource, OffersOnlyDenseUnmaskedValuesInPlace) {
  const auto values = counting<float>(12);
  const std::vector<std::uint8_t> mask(12);
  const MemoryArray dense{values.data(), Type::f32, {4, 3}};
  const Region row = Region::of_rows({1, 2}, 3);
  EXPECT_EQ(input_of({dense}, {.rows = Range{2, 4}}).in_place(row).data, std::as_bytes(std::span(values)).data() + 36);
  EXPECT_EQ(input_of({dense}, {.transpose = true}).in_place(row).data, nullptr);
  EXPECT_EQ(input_of({dense}, {}, {.nan = NanPolicy::error}).in_place(row).data, nullptr);
  EXPECT_EQ(input_of({dense, MemoryArray{mask.data(), Type::u8, {4, 3}}}).in_place(row).data, nullptr);
  EXPECT_EQ(input_of({{values.data(), Type::f32, {4, 3}, {4, 16}}}).in_place(row).data, nullptr);
}

TEST(MemorySource, AMaskKeepsEveryOtherIntegerAsItIs) {
  const std::vector<std::int8_t> values{-128, 5, 127};
  const std::vector<std::uint8_t> mask{0, 1, 0};
  const Input input = input_of({{values.data(), Type::i8, {3}}, MemoryArray{mask.data(), Type::u8, {3}}});
  const Numbers numbers = all_of(input);
  EXPECT_EQ(input.value_type(), Type::i8);
  EXPECT_EQ(numbers[0], -128);
  EXPECT_TRUE(std::isnan(numbers[1]));
  EXPECT_EQ(numbers[2], 127);
}

TEST(MemorySource, RefusesUnsoundDescriptions) {
  const double value = 7;
  EXPECT_EQ(all_of(input_of({{&value, Type::f64, {}}})), Numbers{7});
  EXPECT_THROW(input_of({{nullptr, Type::f64, {1}}}), Error);
  EXPECT_THROW(input_of({{&value, Type::f64, {-1}}}), Error);
  EXPECT_THROW(input_of({{&value, Type::f64, {1}, {8, 8}}}), Error);
  EXPECT_THROW(input_of({{&value, Type::f64, {1}}, MemoryArray{&value, Type::u8, {2}}}), Error);
  EXPECT_THROW(input_of({.values = {&value, Type::f64, {1}}, .dimension_names = {"a", "b"}}), Error);
}

TEST(MemorySource, ARankBorrowsRowsFromAsManyShardsAsItNeeds) {
  const auto values = counting<double>(24);
  const Shape bounds{0, 3, 4, 4, 6, 12};
  constexpr int ranks = 5;
  std::vector<std::string> posted(ranks);
  std::barrier meeting(ranks);
  const auto act_as = [&](int rank) {
    const auto gather = [&](const std::string& mine) {
      posted[rank] = mine;
      meeting.arrive_and_wait();
      auto all = posted;
      meeting.arrive_and_wait();
      return all;
    };
    const Range own{bounds[rank], bounds[rank + 1]};
    const CallerArray shard{{&values[2 * own.begin], Type::f64, {own.size(), 2}}};
    const Input input({std::make_shared<MemorySource>("x", shard, ReadOptions(), OpenerPool{rank, ranks, gather})}, {},
                      {}, 1 << 20);
    input.borrow_rows(4);
    EXPECT_EQ(input.shard_bounds(), bounds);
    if (own.size() == 0) return;
    const Range held{own.begin, std::min<Index>(own.end + 4, 12)};
    EXPECT_EQ(input.read_numbers(Region::of_rows(held, 2)),
              Numbers(values.begin() + 2 * held.begin, values.begin() + 2 * held.end));
  };
  std::vector<std::jthread> threads(ranks);
  for (int rank = 0; rank < ranks; ++rank) threads[rank] = std::jthread(act_as, rank);
}

// The CPU's kernels take the caller's memory as it is, so they must not write to it or read past its end.
TEST(MemorySource, KernelsStayWithinAnArrayThatIsReadOnly) {
  constexpr std::size_t bytes = 1 << 17;
  auto* mapped = static_cast<char*>(mmap(nullptr, 2 * bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_NE(mapped, MAP_FAILED);
  std::fill_n(mapped, bytes, 1);
  mprotect(mapped, bytes, PROT_READ);
  mprotect(mapped + bytes, bytes, PROT_NONE);
  Session session({.device = Device::cpu, .threads = 1});
  for (std::size_t number = 0; number < type_names.size(); ++number) {
    for (const Shape& shape : {Shape{1, 1}, {301, 3}, {291, 37}, {5, 1031}}) {
      const ArrayView array{mapped + bytes - count_of(shape) * size_of(static_cast<Type>(number)),
                            static_cast<Dtype>(number), shape};
      const Arguments wide{{"dtype", "float64"}};
      for (const char* axis : {"all", "0", "1"}) {
        for (const char* stats : {"count,mean", "count,std,min,argmax"}) {
          const Result result = session.run("reduce", {array}, {{"axis", axis}, {"stats", stats}});
          EXPECT_EQ(result["count"].values<Index>().front() * result["count"].size(), count_of(shape));
        }
        session.run("scan", {array}, {{"axis", axis}, {"op", "max"}});
      }
      session.run("sos", {array}, wide);
      session.run("add", {array, array});
      if (number != static_cast<std::size_t>(Type::i64) && number != static_cast<std::size_t>(Type::u64))
        session.run("kmeans", {array}, {{"k", "1"}});
    }
  }
  munmap(mapped, 2 * bytes);
}

// A table whose axes are named, and whose coordinates are 100 times the axis plus the index.
class LabelledTable final : public Source {
 public:
  LabelledTable() : Source("table") {
    schema_ = {.shape = {8, 6},
               .packings = {Packing()},
               .units = "K",
               .dimension_names = [] { return std::vector<std::string>{"time", "station"}; },
               .coordinate =
                   [](std::size_t axis, Range indices) {
                     Coordinate coordinate{.values = Numbers(indices.size())};
                     std::iota(coordinate.values.begin(), coordinate.values.end(), 100 * axis + indices.begin);
                     return std::optional(coordinate);
                   }};
  }

  void read(Range /*rows*/, std::span<const ColumnRun> /*runs*/, const Form& /*form*/,
            StridedView /*destination*/) const override {
    FAIL() << "a schema reads no values";
  }
  std::string describe(Index /*row*/, Index /*column*/) const override { return name(); }
  ReadNotes notes(Range /*rows*/) const override { return {}; }
  void add_to(Fingerprint& /*fingerprint*/) const override {}
};

Numbers coordinate_of(const Input& input, std::size_t axis) {
  return input.schema().coordinate(axis, {0, input.shape()[axis]}).value_or(Coordinate{}).values;
}

TEST(Schema, FollowsSlicesAndSelections) {
  using Names = std::vector<std::string>;
  const auto table = std::make_shared<LabelledTable>();
  const auto slice = std::make_shared<Slice>(table, Subscript::parse("[::-2, 1:]").value_or(Subscript()));
  const Input selected({slice}, {.rows = Range{1, 3}, .columns = {{3, 5}, {0, 1}}}, {}, 1 << 20);
  EXPECT_EQ(selected.schema().dimension_names(), (Names{"time", "station"}));
  EXPECT_EQ(selected.schema().units, "K");
  EXPECT_EQ(coordinate_of(selected, 0), (Numbers{5, 3}));
  EXPECT_EQ(coordinate_of(selected, 1), (Numbers{104, 105, 101}));

  const Input transposed({table}, {.transpose = true, .rows = Range{4, 6}, .columns = {{7, 8}}}, {}, 1 << 20);
  EXPECT_EQ(transposed.schema().dimension_names(), (Names{"station", "time"}));
  EXPECT_EQ(coordinate_of(transposed, 0), (Numbers{104, 105}));
  EXPECT_EQ(coordinate_of(transposed, 1), Numbers{7});

  const Input side_by_side({table, table}, {.rows = Range{6, 8}}, {}, 1 << 20);
  EXPECT_EQ(side_by_side.schema().dimension_names(), (Names{"time", ""}));
  EXPECT_EQ(coordinate_of(side_by_side, 0), (Numbers{6, 7}));
  EXPECT_EQ(coordinate_of(side_by_side, 1), Numbers{});
}

}  // namespace
}  // namespace shardrun
