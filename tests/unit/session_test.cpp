// The public interface on one rank, without MPI. The tests of arrays on a GPU are skipped where there is none.
#include "shardrun/session.hpp"

#include <gtest/gtest.h>
#include <langinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <clocale>
#include <cstring>
#include <filesystem>
#include <latch>
#include <numeric>
#include <random>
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

template <class T>
AxisCoordinate coordinate_of(const std::vector<T>& values, const std::string& units) {
  const auto copy = std::make_shared<std::vector<T>>(values);
  return {.data = {copy, copy->data()}, .dtype = dtype_of<T>(), .units = units};
}

template <class T>
std::vector<T> vector_of(const AxisCoordinate& coordinate, std::size_t count) {
  EXPECT_EQ(coordinate.dtype, dtype_of<T>());
  const auto* first = static_cast<const T*>(coordinate.data.get());
  return first == nullptr ? std::vector<T>{} : std::vector<T>(first, first + count);
}

std::vector<double> normal_values(std::size_t count) {
  std::mt19937 random(count);
  std::normal_distribution<double> normal;
  std::vector<double> values(count);
  for (double& value : values) value = normal(random);
  return values;
}

TEST(Session, CarriesNamesUnitsAndCoordinatesToResults) {
  using Names = std::vector<std::string>;
  const std::vector<float> values{1, 2, NAN, 4, 5, 6};
  ArrayView field = view_of(values.data(), {3, 2});
  field.dimension_names = {"time", "station"};
  field.units = "mm";
  field.coordinates = {coordinate_of<std::int64_t>({0, 31, 59}, "days since 2001-01-01"), {}};
  field.coordinates[0].calendar = "noleap";
  field.nan_is_missing = true;
  const Array totals = Session().run("scan", {field}, {{"axis", "time"}, {"rows", "1:"}})["scan"];
  EXPECT_EQ(totals.values<double>()[2], 5);
  EXPECT_EQ(totals.dimension_names, (Names{"time", "station"}));
  EXPECT_EQ(totals.units, "mm");
  ASSERT_EQ(totals.coordinates.size(), 2);
  EXPECT_EQ(vector_of<std::int64_t>(totals.coordinates[0], 2), (std::vector<std::int64_t>{31, 59}));
  EXPECT_EQ(totals.coordinates[0].units, "days since 2001-01-01");
  EXPECT_EQ(totals.coordinates[0].calendar, "noleap");
  EXPECT_EQ(totals.coordinates[1].data, nullptr);
  field.coordinates.pop_back();
  EXPECT_THROW(Session().run("scan", {field}), BadInput);
}

TEST(Session, CarriesLabelsAndAuxiliaryCoordinates) {
  using Names = std::vector<std::string>;
  const std::vector<double> values{1, 2, 3};
  ArrayView field = view_of(values.data(), {3});
  field.dimension_names = {"station"};
  field.coordinates = {{.labels = {"a", "b", "c"}}};
  field.auxiliaries = {{"height", {0}, coordinate_of<float>({10, 20, 30}, "m")}};
  const Array sums = Session().run("map", {field}, {{"expr", "x + height"}, {"rows", "1:"}})["map"];
  EXPECT_EQ(vector_of<double>(sums), (std::vector<double>{22, 33}));
  EXPECT_EQ(sums.coordinates.at(0).labels, (Names{"b", "c"}));
  EXPECT_EQ(vector_of<float>(sums.auxiliaries.at(0).positions, 2), (std::vector<float>{20, 30}));

  ArrayView wrong = field;
  wrong.coordinates[0].labels.pop_back();
  EXPECT_THROW(Session().run("scan", {wrong}), BadInput);
  field.auxiliaries[0].axes = {1};
  EXPECT_THROW(Session().run("scan", {field}), BadInput);
}

TEST(Session, DescribesOptions) {
  const auto options = describe_operation("kmeans").options;
  const auto option = [&](const char* name) { return *std::ranges::find(options, name, &OptionDescription::name); };
  EXPECT_TRUE(option("k").is_required);
  EXPECT_FALSE(option("output").is_required);
  EXPECT_EQ(option("standardize").kind, "flag");
  EXPECT_EQ(option("metric").fallback, "euclidean");
  EXPECT_THROW(describe_operation("cluster"), BadInput);
}

TEST(Session, PredictsWithAModelInMemoryAsWithItsFile) {
  constexpr std::int64_t rows = 200;
  std::vector<double> values = normal_values(rows * 5);
  for (std::size_t i = 0; i < values.size(); i += 5) values[i] = 100 * values[i] + 7;
  ArrayView points = view_of(values.data(), {rows, 5});
  points.dimension_names = {"sample", "band"};
  points.coordinates = {{}, coordinate_of<float>({1, 2, 4, 8, 16}, "um")};
  const std::string path = testing::TempDir() + std::to_string(getpid()) + "-model.h5";
  Session session;
  for (Arguments options : {Arguments{{"standardize", "true"}}, {{"metric", "cosine"}}, {}}) {
    options["k"] = "9";
    options["distances"] = "true";
    const Result fit = session.run("kmeans", {points}, options, {.keeps_attributes = true});
    session.save(fit, path, true);
    const Result loaded = session.load(path);
    ASSERT_EQ(loaded.arrays.size(), fit.arrays.size());
    EXPECT_EQ(vector_of<std::int32_t>(loaded["labels"]), vector_of<std::int32_t>(fit["labels"]));
    EXPECT_EQ(vector_of<float>(loaded["centroids"].coordinates.at(1), 5), (std::vector<float>{1, 2, 4, 8, 16}));
    // A few rows meet every centroid, and many go through a filter.
    for (const Operand& model : {Operand(path), Operand(KmeansModel(fit)), Operand(KmeansModel(loaded))}) {
      for (const std::int64_t count : {std::int64_t{3}, rows}) {
        const Result found =
            session.run("predict", {points}, {{"model", model}, {"rows", ":" + std::to_string(count)}});
        EXPECT_TRUE(std::ranges::equal(found["labels"].values<int>(), fit["labels"].values<int>().first(count)));
        EXPECT_TRUE(
            std::ranges::equal(found["distances"].values<double>(), fit["distances"].values<double>().first(count)));
      }
    }
    ArrayView shifted = points;
    shifted.coordinates[1] = coordinate_of<float>({2, 4, 8, 16, 32}, "um");
    EXPECT_THROW(session.run("predict", {shifted}, {{"model", KmeansModel(fit)}}), BadInput);
    EXPECT_THROW(session.save(fit, path), BadInput);
  }
  EXPECT_THROW(session.save(session.run("scan", {points}), path, true), BadInput);
  EXPECT_THROW(KmeansModel(session.run("scan", {points})), BadInput);
  std::filesystem::remove(path);
}

TEST(Session, ClustersRowsInPlaceAsItDoesACopy) {
  std::vector<double> values = normal_values(4000);
  const ArrayView dense = view_of(values.data(), {1000, 4});
  const std::vector<std::uint8_t> none(values.size());
  ArrayView masked = dense;
  masked.mask = none.data();
  Session session;
  for (const Arguments& options : {Arguments{{"k", "7"}}, {{"k", "7"}, {"passes", "2"}, {"metric", "cosine"}}}) {
    EXPECT_EQ(vector_of<double>(session.run("kmeans", {dense}, options)["centroids"]),
              vector_of<double>(session.run("kmeans", {masked}, options)["centroids"]));
  }
  EXPECT_EQ(values, normal_values(4000));
  values[3001] = NAN;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "row 750",
                      refusal_of([&] { session.run("kmeans", {dense}, {{"k", "7"}}); }));
}

TEST(Session, WorksInAChildThatWasForkedDuringACall) {
  const std::vector<std::int64_t> ones(300'000, 1);
  const pid_t parent = getpid();
  std::latch is_inside(1);
  std::latch has_forked(1);
  std::atomic<bool> is_first = true;
  Session session({.device = Device::cpu, .should_stop = [&] {
                     if (getpid() == parent && is_first.exchange(false)) {
                       is_inside.count_down();
                       has_forked.wait();
                     }
                     return false;
                   }});
  const auto sum = [&](std::int64_t count) {
    return session.run("reduce", {view_of(ones.data(), {count})})["sum"].values<std::int64_t>()[0];
  };
  const std::jthread caller([&] { EXPECT_EQ(sum(10), 10); });
  is_inside.wait();
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(sum(1000) == 1000 ? 0 : 1);
  }
  has_forked.count_down();
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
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

  // The CPU reads the host's copy in the same way. If the view has a mask, the values' own bytes take its place.
  void expect_bits_of_cpu(const char* operation, const Arguments& options, ArrayView view = {.shape = {rows, columns}},
                          Index offset = 0) {
    if (view.dtype == Dtype::float64) view.dtype = Dtype::float32;  // the default
    const bool is_masked = view.mask != nullptr;
    view.data = reinterpret_cast<const char*>(values.data()) + offset;
    if (is_masked) view.mask = reinterpret_cast<const std::uint8_t*>(values.data());
    const Result expected = Session({.device = Device::cpu}).run(operation, {view}, options);
    view.data = memory.data() + offset;
    if (is_masked) view.mask = memory.data<std::uint8_t>();
    view.gpu = 0;
    const Result found = session.run(operation, {view}, options);
    EXPECT_EQ(found.arrays.size(), expected.arrays.size());
    for (const auto& [name, array] : expected.arrays) {
      const Index bytes = array.size() * size_of(static_cast<Type>(array.dtype));
      ASSERT_EQ(found[name].shape, array.shape) << name;
      EXPECT_EQ(std::memcmp(downloaded<char>(found[name], bytes).data(), array.data.get(), bytes), 0)
          << operation << " /" << name;
    }
  }

  Session session;
  std::unique_ptr<Backend> gpu;
  std::vector<float> values;
  Buffer memory;
};

TEST_F(GpuArrays, AreAddedAndSummedThere) {
  const ArrayView view = view_of(memory.data<float>(), {rows, columns}, 0);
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

TEST_F(GpuArrays, MayBeStridedMisalignedOrMasked) {
  const std::uint8_t some_mask = 0;
  const ArrayView masked{.shape = {rows, columns}, .mask = &some_mask};
  ArrayView masked_integers = masked;
  masked_integers.dtype = Dtype::int16;
  for (const char* operation : {"reduce", "scan", "sos"}) {
    expect_bits_of_cpu(operation, {}, {.shape = {columns, rows}, .strides = {4, 4 * columns}});
    expect_bits_of_cpu(operation, {}, {.shape = {rows - 1, columns}}, 4);
    expect_bits_of_cpu(operation, {}, {.dtype = Dtype::int16, .shape = {rows, columns}}, 1);
    expect_bits_of_cpu(operation, {{"columns", "2:7"}, {"rows", "5:"}, {"missing", "0,12"}});
    expect_bits_of_cpu(operation, {}, masked);
    expect_bits_of_cpu(operation, {}, masked_integers);
  }
}

TEST_F(GpuArrays, AreScannedInOnePassWithTheBitsOfTheCpu) {
  const std::vector<double> normal = normal_values(values.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = std::ldexp(static_cast<float>(normal[i]), static_cast<int>(i % 61));
  values[values.size() - 5000] = INFINITY;
  gpu->copy(memory.data(), values.data(), memory.bytes());
  gpu->wait();
  for (const Arguments& options :
       {Arguments{}, {{"dtype", "float32"}}, {{"exclusive", "true"}}, {{"op", "max"}}, {{"axis", "1"}}}) {
    expect_bits_of_cpu("scan", options, {.shape = {columns, rows}});
    expect_bits_of_cpu("scan", options, {.dtype = Dtype::int32, .shape = {columns, rows}});
  }
}

TEST_F(GpuArrays, NameANanThatIsRefusedAndGoOn) {
  const float nan = NAN;
  gpu->copy(memory.data<float>() + 1234 * columns, &nan, sizeof(nan));
  gpu->wait();
  const ArrayView view = view_of(memory.data<float>(), {rows, columns}, 0);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "row 1234",
                      refusal_of([&] { session.run("scan", {view}, {{"nan", "error"}}); }));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "row 1234",
                      refusal_of([&] { session.run("kmeans", {view}, {{"k", "2"}}); }));
  EXPECT_EQ(downloaded<std::int64_t>(session.run("reduce", {view}, {{"nan", "skip"}})["missing"], 1)[0], 1);
}

TEST_F(GpuArrays, AreReadAfterTheCallersStream) {
  const ArrayView bytes = view_of(memory.data<std::uint8_t>(), {memory.bytes()}, 0);
  session.run("reduce", {bytes});  // so that the next call starts at once
  const Buffer ballast = gpu->allocate(Index{1} << 30);
  for (int i = 0; i < 200; ++i) gpu->fill(ballast.data(), i, ballast.bytes());
  gpu->fill(memory.data(), 3, memory.bytes());
  EXPECT_EQ(downloaded<std::uint64_t>(session.run("reduce", {bytes}, {}, {.stream = gpu->stream()})["sum"], 1)[0],
            3 * memory.bytes());
}

}  // namespace
}  // namespace shardrun
