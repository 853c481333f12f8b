#include "kernels/random.hpp"

#include <gtest/gtest.h>

namespace shardrun {
namespace {

TEST(PortableLog, AgreesWithTheLibrary) {
  const Random random(1);
  for (Index i = 0; i < 100'000; ++i) {
    const double value = std::ldexp(random.uniform(i), static_cast<int>(i % 130) - 64);
    ASSERT_NEAR(portable_log(value), std::log(value), 1e-15 * std::abs(std::log(value))) << value;
  }
}

}  // namespace
}  // namespace shardrun
