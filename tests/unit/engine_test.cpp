// Passes, the journal and the executor, from a source in memory to a sink in memory.
#include <gtest/gtest.h>

#include "array/memory_source.hpp"
#include "engine/machine.hpp"
#include "engine/memory_sink.hpp"
#include "engine/pass.hpp"
#include "kernels/add.hpp"

namespace shardrun {
namespace {

Exit exit_of(const std::function<void()>& work) {
  try {
    work();
    return Exit::done;
  } catch (const Error& error) {
    return error.code();
  }
}

// One rank, which is asked to stop once some tasks have run.
class Engine : public testing::Test {
 protected:
  std::unique_ptr<Executor> start(Index threads) {
    return machine.start({.device = DeviceChoice::cpu, .memory = 64 << 20, .threads = threads}, {}, seconds);
  }

  std::atomic<Index> tasks_run = 0;
  Index stops_after = no_index;
  World world{{}, {.should_stop = [this] { return tasks_run >= stops_after; }}};
  Machine machine{world};
  Seconds seconds;
};

TEST_F(Engine, RunsEachTaskOnce) {
  const auto executor = start(3);
  for (const Index count : {0, 1, 7, 10'000}) {
    std::vector<std::atomic<int>> runs(count);
    executor->for_each(count, [&](Worker&, Index task) { ++runs.at(task); });
    EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), count);
  }
}

TEST_F(Engine, TakesTurnsInTheOrderOfTheTasks) {
  const auto executor = start(4);
  std::vector<Index> order;
  executor->for_each(301, [&](Worker&, Index task) { executor->in_turn(task, [&] { order.push_back(task); }); });
  std::vector<Index> expected(301);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(order, expected);
}

TEST_F(Engine, ThrowsTheErrorOfTheEarliestTaskAndGoesOnWorking) {
  const auto executor = start(4);
  try {
    executor->for_each(200, [&](Worker&, Index task) {
      if (task >= 37) throw bad_input("task {}", task);
      executor->in_turn(task, [] {});
    });
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "task 37");
  }
  executor->for_each(5, [&](Worker&, Index) { ++tasks_run; });
  EXPECT_EQ(tasks_run, 5);
}

TEST_F(Engine, StopsALongLoopButNotAShortOne) {
  const auto executor = start(2);
  stops_after = 10;
  EXPECT_EQ(exit_of([&] { executor->for_each(1000, [&](Worker&, Index) { ++tasks_run; }); }), Exit::stopped);
  EXPECT_LE(tasks_run, 11);
  tasks_run = 0;
  executor->for_all(1000, [&](Worker&, Index) { ++tasks_run; });
  EXPECT_EQ(tasks_run, 1000);
}

// A pass that adds an array of 0, 1, 2 and so on to itself.
class Doubling : public Engine, public testing::WithParamInterface<std::tuple<Shape, Axis>> {
 protected:
  static std::vector<double> counting(Index count) {
    std::vector<double> values(count);
    std::iota(values.begin(), values.end(), 0.0);
    return values;
  }

  void SetUp() override { results.lay_out(); }

  void run(Index threads, Horizon horizon = {}) {
    const auto executor = start(threads);
    journal.rewind(std::move(horizon));
    Pass(*executor, journal, shape, axis, {8, 16}).for_all_tiles([&](Worker& worker, const Tile& tile, Index) {
      const View view = worker.load(input, tile.region, Type::f64);
      worker.backend().run(elementwise::Add{view, view, worker.output(target, view.size())});
      worker.store({&target, 1}, tile.region);
      elements_done += view.size();
      ++tasks_run;
    });
  }

  void expect_each_element_doubled_once() {
    EXPECT_EQ(elements_done, std::ssize(values));
    results.publish({}, [] {});
    const auto shards = sink.take();
    ASSERT_EQ(shards.at(0).bytes(), 8 * std::ssize(values));
    for (Index i = 0; i < std::ssize(values); ++i) ASSERT_EQ(shards[0].memory.data<double>()[i], 2 * i);
  }

  const Shape shape = std::get<Shape>(GetParam());
  const Axis axis = std::get<Axis>(GetParam());
  const std::vector<double> values = counting(count_of(shape));
  const Input input{
      {std::make_shared<MemorySource>("values", CallerArray{{values.data(), Type::f64, shape}}, ReadOptions{})},
      {},
      {},
      0};
  MemorySink sink{world};
  Results results{world, seconds, "", &sink};
  const Target target = results.declare({Target::of("doubled", Type::f64, shape)}).front();
  Journal journal;
  std::atomic<Index> elements_done = 0;
};

TEST_P(Doubling, CoversTheArrayAndIsNotRepeated) {
  run(3);
  run(3);
  expect_each_element_doubled_once();
}

TEST_P(Doubling, ResumesOnOtherThreadsAfterEachStop) {
  Index stops = 0;
  for (stops_after = 2; exit_of([&] { run(1 + stops % 3); }) == Exit::stopped; stops_after = tasks_run + 2)
    ASSERT_LT(++stops, 100);
  EXPECT_EQ(stops > 0, std::ssize(values) > 100'000);
  expect_each_element_doubled_once();
}

TEST_P(Doubling, GoesNoFartherThanTheHorizon) {
  const Index rows = rows_of(shape) / 2;
  run(2, {.row = rows});
  EXPECT_EQ(elements_done, rows * columns_of(shape));
  run(2);
  expect_each_element_doubled_once();
}

TEST_P(Doubling, VerifyingFindsAChangedValue) {
  run(2);
  results.start_verifying();
  journal = {};
  run(1);
  const double wrong = -1;
  if (!values.empty()) results.write(target, Region::flat({std::ssize(values) - 1, std::ssize(values)}), &wrong);
  EXPECT_EQ(exit_of([&] { results.publish({}, [] {}); }), values.empty() ? Exit::done : Exit::failure);
}

INSTANTIATE_TEST_SUITE_P(Sizes, Doubling,
                         testing::Combine(testing::Values(Shape{0, 3}, Shape{1, 1}, Shape{37, 5}, Shape{1201, 333}),
                                          testing::Values(Axis::all, Axis::down_columns, Axis::along_rows)));

}  // namespace
}  // namespace shardrun
