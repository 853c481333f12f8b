// Defines an operation outside the library, to show that a definition and a kernel are all that one needs.
#include <gtest/gtest.h>
#include <unistd.h>

#include "kernels/backend_on.hpp"
#include "kernels/cpu/loops.hpp"
#include "ops/common/task.hpp"
#include "ops/operations.hpp"

namespace shardrun {
namespace {

struct Multiply {
  View tile;
  Index factor;
  Output out;

  template <class Loops>
  void operator()(Loops& loops) const {
    loops.for_each(tile.size(),
                   [*this] SHARDRUN_HD(Index i) { out.put(i, tile.as<double>()[i] * static_cast<double>(factor)); });
  }
};

}  // namespace

// kernels/instances.hpp would compile the kernel with nvcc too.
template <>
[[maybe_unused]] void run_kernel<gpu::Loops>(Backend& /*backend*/, const Multiply& /*kernel*/) {
  FAIL() << "this test runs on the CPU";
}

namespace {

struct ScaleOptions {
  Index factor = 0;
};

Computation prepare_scale(Context& context) {
  const Input& input = context.open_table();
  const Target target = context.declare(Target::of("scaled", Type::f64, input.shape()));
  return {[&input, target, factor = context.step.options<ScaleOptions>().factor](Executor& executor, Journal& journal) {
    Pass pass(executor, journal, input.shape(), Axis::all,
              {size_of(input.type()), Worker::load_bytes(input, Type::f64) + 8});
    pass.for_all_tiles([&](Worker& worker, const Tile& tile, Index) {
      const View values = worker.load(input, tile.region, Type::f64);
      worker.backend().run(Multiply{values, factor, worker.output(target, values.size())});
      worker.store({&target, 1}, tile.region);
    });
    return describe_array(target);
  }};
}

Operation scale_operation() {
  const Option factor = option("factor", &ScaleOptions::factor, takes::count("N", 1), "the multiplier", "2");
  return {{.name = "scale", .options = join({{factor}, reading_options(), running_options()})}, prepare_scale};
}

class Operations : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(output_); }

  // Runs the operation on three rows of two columns, and returns one data set of its output.
  std::vector<std::int64_t> run(const Operation& operation, Given options, const DatasetSpec& wanted) {
    options.insert({{"output", output_}, {"device", "cpu"}});
    Step step = make_step(operation, {"rows"}, options);
    step.arrays["rows"] = {{rows_.data(), Type::i32, {3, 2}}};
    step.arrays["centres"] = {{centres_.data(), Type::f64, {2, 2}}};
    World world;
    Machine machine(world);
    run_step(step, machine);
    return read_back(output_, wanted);
  }

  const std::string output_ = fmt::format("{}operation-{}.h5", testing::TempDir(), getpid());
  const std::array<std::int32_t, 6> rows_{1, 2, 3, 4, 50, 60};
  const std::array<double, 4> centres_{47, 56, 1, 2};
};

std::vector<std::int64_t> words_of(const std::vector<double>& values) {
  std::vector<std::int64_t> words(values.size());
  std::memcpy(words.data(), values.data(), sizeof(double) * values.size());
  return words;
}

std::string refusal(const std::string& name, const Given& options) {
  try {
    make_step(operation_named(name), {"in.h5"}, options);
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Exit::bad_input);
    return error.what();
  }
  return "";
}

TEST_F(Operations, ANewOneRunsWithTheSharedOptions) {
  EXPECT_EQ(run(scale_operation(), {{"factor", "3"}, {"rows", "1:"}, {"verify", ""}}, {"scaled", Type::f64, {2, 2}}),
            words_of({9, 12, 150, 180}));
  EXPECT_EQ(attribute_or_empty<std::string>(read_attributes(output_), "command"), "scale");
}

TEST_F(Operations, PredictTakesCentroidsFromMemory) {
  EXPECT_EQ(run(operation_named("predict"), {{"model", "centres"}}, {"distances", Type::f64, {3}}),
            words_of({0, std::sqrt(8.0), 5}));
}

TEST(MakeStep, OnlyWhatDiffersFromTheDefaultsEntersTheIdentity) {
  const Operation scale = scale_operation();
  const Step step =
      make_step(scale, {"in.h5"}, {{"factor", "2.0"}, {"columns", "0,1"}, {"raw", "false"}, {"threads", "2"}});
  EXPECT_EQ(step.recorded, (Given{{"factor", "2.0"}, {"columns", "0,1"}, {"join", "checked"}}));
  EXPECT_EQ(step.identity, (Given{{"columns", "0:2"}}));
}

TEST(MakeStep, RefusesInTheWordsOfTheCommandLine) {
  EXPECT_EQ(refusal("scan", {}), "");
  EXPECT_EQ(refusal("scna", {}), "there is no operation 'scna'; did you mean 'scan'?");
  EXPECT_EQ(refusal("scan", {{"axsi", "0"}}), "unrecognised option '--axsi'; did you mean '--axis'?");
  EXPECT_EQ(refusal("scan", {{"join", "outer"}}), "--join is 'outer', but must be one of checked, as-is");
  EXPECT_EQ(refusal("scan", {{"exclusive", "no"}}), "--exclusive is 'no', but must be true or false");
  EXPECT_EQ(refusal("add", {}), "add takes INPUT INPUT, but was given 1 operands");
  EXPECT_EQ(refusal("kmeans", {}), "kmeans needs -k K|MIN:MAX|LIST");
  EXPECT_TRUE(
      refusal("kmeans", {{"k", "2"}, {"passes", "1"}, {"tol", "0"}}).starts_with("--tol cannot go with --passes"));
}

}  // namespace
}  // namespace shardrun
