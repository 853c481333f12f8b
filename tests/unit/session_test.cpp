// The public interface on one rank, without MPI. The tests of arrays on a GPU are skipped where there is none.
#include "shardrun/session.hpp"

#include <gtest/gtest.h>
#include <langinfo.h>

#include <atomic>
#include <cfenv>
#include <clocale>
#include <cstring>
#include <numeric>
#include <thread>

#include "kernels/backend.hpp"

namespace shardrun {
namespace {

template <class T>
std::vector<T> vector_of(const Array& array) {
  return {array.values<T>().begin(), array.values<T>().end()};
}

std::string refusal_of(const std::function<void()>& call) {
  try {
    call();
    return "";
  } catch (const BadInput& error) {
    return error.what();
  }
}

TEST(Session, ReadsStridesAndMasks) {
  const std::vector<std::int16_t> values{1, 2, 3, 4, 5, 6};
  const std::vector<std::uint8_t> mask{0, 0, 0, 1, 0, 0};
  ArrayView transposed = view_of(values.data(), {3, 2});
  transposed.strides = {2, 6};
  transposed.mask = mask.data();
  const Result result = Session().run("reduce", {transposed}, {{"axis", "0"}, {"stats", "sum,count"}});
  EXPECT_EQ(vector_of<std::int64_t>(result["sum"]), (std::vector<std::int64_t>{6, 10}));
  EXPECT_EQ(vector_of<std::int64_t>(result["count"]), (std::vector<std::int64_t>{3, 2}));
  EXPECT_EQ(result.arrays.size(), 2);
}

TEST(Session, KeepsMoreStatisticsThanACommandPrints) {
  const std::vector<std::int32_t> values(2 * 70'001, 3);
  const Result result = Session().run("reduce", {view_of(values.data(), {70'001, 2})}, {{"axis", "1"}});
  EXPECT_EQ(vector_of<std::int64_t>(result["sum"]), std::vector<std::int64_t>(70'001, 6));
}

TEST(Session, TakesArraysWithoutRows) {
  const ArrayView empty = view_of<double>(nullptr, {0, 3});
  Session session;
  EXPECT_EQ(session.run("scan", {empty})["scan"].shape, (std::vector<std::int64_t>{0, 3}));
  EXPECT_EQ(vector_of<double>(session.run("reduce", {empty})["sum"]), std::vector{0.0});
}

TEST(Session, StartsFromGivenCentroidsAndLabelsNewRows) {
  const std::vector<double> rows{0, 1, 10, 11};
  const std::vector<double> start{12, -3};
  const std::vector<double> later{9, 2};
  Session session;
  const Result model =
      session.run("kmeans", {view_of(rows.data(), {4, 1})}, {{"k", "2"}, {"init", view_of(start.data(), {2, 1})}});
  EXPECT_EQ(vector_of<double>(model["centroids"]), (std::vector{10.5, 0.5}));
  const Result labelled =
      session.run("predict", {view_of(later.data(), {2, 1})}, {{"model", model["centroids"].view()}});
  EXPECT_EQ(vector_of<std::int32_t>(labelled["labels"]), (std::vector{0, 1}));
}

TEST(Session, RefusesBadInputAndGoesOn) {
  const std::vector<double> values{1, 2};
  const ArrayView array = view_of(values.data(), {2});
  Session session;
  const auto expect_refusal = [&](const char* words, const char* operation, const std::vector<Operand>& inputs,
                                  const Arguments& options = {}) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, words, refusal_of([&] { session.run(operation, inputs, options); }));
  };
  expect_refusal("'reduce'", "reduse", {array});
  expect_refusal("--axis", "reduce", {array}, {{"axes", "0"}});
  expect_refusal("--axis", "reduce", {array}, {{"axis", array}});
  expect_refusal("not an array", "reduce", {array}, {{"output", array}});
  expect_refusal("null", "reduce", {view_of<double>(nullptr, {2})});
  expect_refusal("negative", "reduce", {view_of(values.data(), {-2})});
  expect_refusal("GPU 99", "reduce", {view_of(values.data(), {2}, 99)});
  expect_refusal("one shape", "add", {array, view_of(values.data(), {1})});
  expect_refusal("more than the 2 rows", "kmeans", {array}, {{"k", "3"}});
  const Result result = session.run("reduce", {array});
  EXPECT_EQ(result["sum"].values<double>()[0], 3);
  EXPECT_THROW(result["sum"].values<float>(), BadInput);
  EXPECT_THROW(result["median"], BadInput);
  EXPECT_THROW(Session({.gpu = 99}), BadInput);
  EXPECT_THROW(Session({.memory = 1000}), BadInput);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "MPI is not running", refusal_of([] { Session({.communicator = 0}); }));
}

TEST(Session, IgnoresAndKeepsTheCallersFloatingPointModes) {
  // Each total rounds up under the caller's mode, and the NaN would be trapped.
  std::vector<double> values(2 * 200'000, 0x1p-60);
  for (std::size_t i = 0; i < values.size(); i += 2) values[i] = 1;
  const std::vector<double> opposed{HUGE_VAL, -HUGE_VAL};
  Session session({.device = Device::cpu, .threads = 3});
  std::fesetround(FE_UPWARD);
  std::feclearexcept(FE_ALL_EXCEPT);  // a flag left by an earlier test would trap at once
  feenableexcept(FE_INVALID);
  const int traps = fegetexcept();  // not every processor has them
  const Result totals = session.run("scan", {view_of(values.data(), {200'000, 2})}, {{"axis", "1"}});
  const Result undefined = session.run("add", {view_of(&opposed[0], {1}), view_of(&opposed[1], {1})});
  EXPECT_EQ(fegetexcept(), traps);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetenv(FE_DFL_ENV);
  EXPECT_EQ(vector_of<double>(totals["scan"]), std::vector(values.size(), 1.0));
  EXPECT_TRUE(std::isnan(undefined["add"].values<double>()[0]));
}

TEST(Session, IgnoresAndKeepsTheCallersLocale) {
  locale_t callers = newlocale(LC_ALL_MASK, "C.UTF-8", nullptr);
  if (callers == nullptr) GTEST_SKIP() << "needs the locale C.UTF-8";
  const std::string in_c = nl_langinfo(CODESET);
  const std::vector<double> same(6, 1.0);
  std::string in_call;
  Session session({.log = [&](std::string_view) { in_call = nl_langinfo(CODESET); }});
  uselocale(callers);
  session.run("kmeans", {view_of(same.data(), {6})}, {{"k", "2"}});
  EXPECT_EQ(uselocale(LC_GLOBAL_LOCALE), callers);
  EXPECT_EQ(in_call, in_c);
  freelocale(callers);
}

TEST(Session, LogsThroughItsHook) {
  const std::vector<double> same(6, 1.0);
  std::string log;
  Session session({.log = [&](std::string_view message) { log += message; }});
  session.run("kmeans", {view_of(same.data(), {6})}, {{"k", "2"}});
  EXPECT_EQ(log, "1 of 2 clusters are in use");
}

TEST(Session, ReportsProgressThroughItsHook) {
  const std::vector<double> values(1 << 20);
  std::vector<double> fractions;
  const auto slow_until_reported = [&] {
    if (fractions.empty()) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return false;
  };
  Session session({.device = Device::cpu,
                   .threads = 1,
                   .should_stop = slow_until_reported,
                   .progress = [&](std::string_view, std::optional<double> done) {
                     if (done) fractions.push_back(*done);
                   }});
  session.run("scan", {view_of(values.data(), {1 << 20})});
  ASSERT_FALSE(fractions.empty());
  EXPECT_GT(fractions.front(), 0);
  EXPECT_LT(fractions.front(), 1);
}

TEST(Session, StopsAloneAmongSessionsInOtherThreads) {
  const std::vector<std::int64_t> ones(300'000, 1);
  std::atomic<bool> stops = true;
  Session stopping({.should_stop = [&] { return stops.load(); }});
  Session shared;
  const auto expect_sum = [&](Session& session) {
    EXPECT_EQ(session.run("reduce", {view_of(ones.data(), {300'000})})["sum"].values<std::int64_t>()[0], 300'000);
  };
  const std::jthread first([&] { expect_sum(shared); });
  const std::jthread second([&] { expect_sum(shared); });
  EXPECT_THROW(expect_sum(stopping), Error);
  stops = false;
  expect_sum(stopping);
}

class GpuArrays : public testing::Test {
 protected:
  static constexpr Index rows = 300'007;
  static constexpr Index columns = 9;

  void SetUp() override {
    if (std::string why_none; count_gpus(why_none) == 0) GTEST_SKIP() << why_none;
    gpu = make_gpu_backend(0);
    values.resize(rows * columns);
    for (Index i = 0; i < rows * columns; ++i) values[i] = static_cast<float>(i * 7919 % 1013);
    memory = gpu->allocate(4 * rows * columns);
    gpu->copy(memory.data(), values.data(), memory.bytes());
    gpu->wait();
  }

  template <class T>
  std::vector<T> downloaded(const Array& array, Index count) const {
    EXPECT_EQ(array.gpu, 0);
    std::vector<T> copy(count);
    gpu->copy(copy.data(), array.data.get(), count * Index{sizeof(T)});
    gpu->wait();
    return copy;
  }

  // The CPU reads the host's copy in the same way.
  void expect_bits_of_cpu(const char* operation, const Arguments& options,
                          ArrayView view = {.shape = {rows, columns}}) {
    view.dtype = Dtype::float32;
    view.data = values.data();
    const Result expected = Session({.device = Device::cpu}).run(operation, {view}, options);
    view.data = memory.data();
    view.gpu = 0;
    const Result found = Session().run(operation, {view}, options);
    EXPECT_EQ(found.arrays.size(), expected.arrays.size());
    for (const auto& [name, array] : expected.arrays) {
      const Index bytes = array.size() * size_of(static_cast<Type>(array.dtype));
      ASSERT_EQ(found[name].shape, array.shape) << name;
      EXPECT_EQ(std::memcmp(downloaded<char>(found[name], bytes).data(), array.data.get(), bytes), 0)
          << operation << " /" << name;
    }
  }

  std::unique_ptr<Backend> gpu;
  std::vector<float> values;
  Buffer memory;
};

TEST_F(GpuArrays, AreAddedAndSummedThere) {
  const ArrayView view = view_of(memory.data<float>(), {rows, columns}, 0);
  Session session;
  const Result doubled = session.run("add", {view, view_of(values.data(), {rows, columns})});
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "\"gpu\"", doubled.report);
  const auto found = downloaded<float>(doubled["add"], rows * columns);
  for (Index i = 0; i < rows * columns; ++i) ASSERT_EQ(found[i], 2 * values[i]);
  EXPECT_EQ(downloaded<double>(session.run("reduce", {doubled["add"].view()})["sum"], 1)[0],
            2 * std::accumulate(values.begin(), values.end(), 0.0));
}

TEST_F(GpuArrays, AreMadeFromTheHostsOnRequest) {
  const ArrayView view = view_of(values.data(), {rows * columns});
  const Result result = Session({.results_on_gpu = true}).run("scan", {view});
  std::vector<double> expected(values.size());
  std::inclusive_scan(values.begin(), values.end(), expected.begin(), std::plus(), 0.0);
  EXPECT_EQ(downloaded<double>(result["scan"], rows * columns), expected);
}

TEST_F(GpuArrays, GiveTheBitsOfTheCpu) {
  for (const char* axis : {"all", "0", "1"}) {
    expect_bits_of_cpu("reduce", {{"axis", axis}, {"stats", "sum,var,argmin"}});
    expect_bits_of_cpu("scan", {{"axis", axis}, {"verify", "true"}});
  }
  expect_bits_of_cpu("sos", {});
  expect_bits_of_cpu("scan", {{"device", "cpu"}});
  expect_bits_of_cpu("scan", {{"axis", "0"}}, {.shape = {columns, rows}});
  expect_bits_of_cpu("sos", {}, {.shape = {1001, 4}, .strides = {4 * columns, 8}});
  expect_bits_of_cpu("kmeans", {{"k", "8"}}, {.shape = {20'001, columns}});
  expect_bits_of_cpu("kmeans", {{"k", "32"}, {"method", "minibatch"}}, {.shape = {20'001, columns}});
}

TEST_F(GpuArrays, AreReadAfterTheCallersStream) {
  Session session({.gpu = 0, .stream = gpu->stream()});
  const ArrayView bytes = view_of(memory.data<std::uint8_t>(), {memory.bytes()}, 0);
  session.run("reduce", {bytes});  // so that the next call starts at once
  const Buffer ballast = gpu->allocate(Index{1} << 30);
  for (int i = 0; i < 200; ++i) gpu->fill(ballast.data(), i, ballast.bytes());
  gpu->fill(memory.data(), 3, memory.bytes());
  EXPECT_EQ(downloaded<std::uint64_t>(session.run("reduce", {bytes})["sum"], 1)[0], 3 * memory.bytes());
}

}  // namespace
}  // namespace shardrun
