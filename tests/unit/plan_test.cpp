#include "engine/plan.hpp"

#include <gtest/gtest.h>

#include <random>

namespace shardrun {
namespace {

TEST(Plan, CoversEachElementOnceWithAlignedTilesThatFit) {
  std::mt19937_64 random(1);
  const auto any_of = [&](std::initializer_list<Index> choices) {
    return *(choices.begin() + random() % choices.size());
  };
  for (int trial = 0; trial < 600; ++trial) {
    const Index short_side = any_of({0, 1, 2, 3, 7, 64, 65, 700});
    const Index long_side = any_of({1, 5, 4097, 1'000'000 / (short_side + 1)});
    Shape shape = trial % 2 == 0 ? Shape{short_side, long_side} : Shape{long_side, short_side};
    const auto axis = static_cast<Axis>(random() % 4);
    if (axis == Axis::down_slabs) {
      const Index slabs = any_of({1, 2, 23});
      Index& longest = *std::ranges::max_element(shape);
      longest = ceil_div(longest, slabs);
      shape.insert(shape.begin(), slabs);
    }
    const Index alignment = any_of({1, 64});
    const Demands demands{any_of({1, 8}),   any_of({8, 25}),   any_of({0, 96, 1800}), alignment,
                          any_of({0, 256}), any_of({1, 1024}), any_of({0, 0, 3})};
    const Index memory = any_of({16 << 20, 1 << 30});
    const auto budget = Budget::of(any_of({1, 16}), memory, trial % 5 == 0 ? memory : 0);
    const auto ranks = static_cast<int>(any_of({1, 2, 5}));

    std::vector<std::uint8_t> visits(count_of(shape));
    WorkRange left = Plan::whole(shape, axis);
    for (int turn = 0; left.lines.size() > 0; ++turn) {
      const Plan plan(shape, axis, demands, budget, turn % ranks, ranks, left);
      if ((turn + 1) % ranks == 0) left.lines.begin = plan.lines().end;
      for (Index i = 0; i < plan.tiles(); ++i) {
        const Tile tile = plan.tile(i);
        ASSERT_EQ(tile.steps.begin % alignment, 0) << "trial " << trial;
        ASSERT_LE(tile.region.size() * demands.buffer_bytes + tile.lines.size() * demands.line_bytes,
                  budget.worker_bytes)
            << "trial " << trial;
        tile.region.for_each_run([&](Range run, Index) {
          for (Index element = run.begin; element < run.end; ++element) ++visits.at(element);
        });
      }
    }
    ASSERT_EQ(std::ranges::count(visits, 1), count_of(shape)) << "trial " << trial;
  }
}

TEST(Range, SharesBeyond32BitsAreEven) {
  const Range all{0, Index{1} << 54};
  EXPECT_EQ(all.share(1023, 1024).begin, Index{1023} << 44);
  EXPECT_EQ(all.share(1023, 1024).end, all.end);
}

}  // namespace
}  // namespace shardrun
