// Seeded properties of the accumulators, against Boost's arbitrary-precision integers.
#include "kernels/exact.hpp"

#include <gtest/gtest.h>

#include <boost/multiprecision/cpp_int.hpp>
#include <random>

#include "kernels/binned.hpp"
#include "kernels/folds.hpp"
#include "kernels/kmeans/sums.hpp"

namespace shardrun {
namespace {

using Big = boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>, boost::multiprecision::et_off>;

// Every double, and every product of two, is a whole number of these units.
constexpr int unit_bits = 2400;
constexpr int trials = 400;

Big big(double value) {
  int exponent = 0;
  const auto mantissa = static_cast<std::int64_t>(std::ldexp(std::frexp(value, &exponent), 53));
  return Big(mantissa) * (Big(1) << (exponent - 53 + unit_bits));
}

// By the definition: no double is nearer, and a tie goes to the even one.
testing::AssertionResult is_nearest(double rounded, const Big& exact) {
  constexpr double largest = std::numeric_limits<double>::max();
  const bool overflows = abs(exact) >= big(largest) + big(0x1p970);
  if (overflows || std::isinf(rounded))
    return testing::AssertionResult(overflows && rounded == exact.sign() * infinity);
  const Big error = abs(big(rounded) - exact);
  for (const double toward : {-largest, largest}) {
    const double neighbour = std::nextafter(rounded, toward);
    const Big other = abs(big(neighbour) - exact);
    if (other < error || (neighbour != rounded && other == error && bits_of(rounded) % 2 == 1))
      return testing::AssertionFailure() << neighbour << " beats " << rounded;
  }
  return testing::AssertionSuccess();
}

// Values in a random band of exponents, with few or many bits, and some that cancel earlier ones.
std::vector<double> hard_values(std::mt19937_64& random, int top_limit = 1024) {
  const auto between = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
  const int top = std::clamp(between(-1200, 1150), -1060, top_limit);
  const int spread = std::array{0, 3, 60, 120, 2100}.at(random() % 5);
  std::vector<double> values;
  for (int count = between(1, 60); count > 0; --count) {
    const int bits = random() % 2 == 0 ? 53 : between(1, 3);
    const double size = std::ldexp(static_cast<double>(random() >> (64 - bits)), top - bits - between(0, spread));
    values.push_back(!values.empty() && random() % 4 == 0 ? -values[random() % values.size()]
                                                          : (random() % 2 == 0 ? size : -size));
  }
  return values;
}

Big big_sum(const std::vector<double>& values) {
  Big sum;
  for (const double value : values) sum += big(value);
  return sum;
}

TEST(ExactSum, IsRoundedOnceHoweverItIsSplit) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < trials; ++trial) {
    const auto values = hard_values(random);
    std::array<SumTally, 3> tallies{};
    std::array<RegisterSum<Values<double>>, 3> registers{};
    for (const double value : values) {
      const std::size_t part = random() % 3;
      registers.at(part).add(value, tallies.at(part));
    }
    SumTally total{};
    for (std::size_t part = 0; part < 3; ++part) {
      registers.at(part).flush(tallies.at(part));
      total.absorb(tallies.at(part));
    }
    ExactSum sum;
    sum.add(total);
    ASSERT_TRUE(is_nearest(sum.value().nearest(), big_sum(values))) << "trial " << trial;
  }
}

TEST(ExactSum, HoldsTheLargestValue2To62Times) {
  SumTally tally{};
  deposit(tally, Binary::of(-std::numeric_limits<double>::max()));
  for (int doubling = 0; doubling < 62; ++doubling) tally.absorb(SumTally(tally));
  ExactSum sum;
  sum.add(tally);
  EXPECT_EQ(sum.value().scaled(-62).nearest(), -std::numeric_limits<double>::max());
}

TEST(ExactSquares, GiveTheSumOfSquaresAndTheSpread) {
  std::mt19937_64 random(2);
  for (int trial = 0; trial < trials; ++trial) {
    const auto values = hard_values(random, 560);
    ExactSum sum;
    ExactSquares squares;
    RegisterSum<Squares<double>> registers;
    Big wanted;
    for (const double value : values) {
      deposit(sum, Binary::of(value));
      registers.add(value, squares);
      wanted += (big(value) * big(value)) >> unit_bits;
    }
    registers.flush(squares);
    ASSERT_TRUE(is_nearest(squares.value().nearest(), wanted)) << "trial " << trial;
    const Index count = std::ssize(values) << (trial % 50);
    squares.center(sum, count);
    const Big total = big_sum(values);
    ASSERT_TRUE(is_nearest(squares.value().nearest(), wanted * count - ((total * total) >> unit_bits)))
        << "trial " << trial;
  }
}

TEST(FixedPoint, TakesBackExactlyWhatItWasGiven) {
  std::mt19937_64 random(3);
  for (int trial = 0; trial < trials; ++trial) {
    auto values = hard_values(random);
    int lowest = 1024;
    int top = -1074;
    for (const double value : values) {
      lowest = std::min(lowest, Binary::of(value).exponent);
      top = std::max(top, Binary::of(value).top());
    }
    const auto format = FixedPoint::covering(lowest, top, Index{64} << (trial % 45));
    std::vector<std::int64_t> limbs(format.limbs);
    for (const double value : values)
      format.split(value, [&](int limb, std::int64_t digit) { limbs.at(limb) += digit; });
    for (auto leaving = values.size() / 2; leaving > 0; --leaving, values.pop_back()) {
      format.split(values.back(), [&](int limb, std::int64_t digit) { limbs.at(limb) -= digit; });
    }
    ASSERT_TRUE(is_nearest(format.value(limbs.data(), 1).nearest(), big_sum(values))) << "trial " << trial;
  }
}

TEST(Binned, HasTheSameBitsInAnyOrderAndASmallError) {
  std::mt19937_64 random(4);
  for (int trial = 0; trial < trials; ++trial) {
    auto values = hard_values(random, 1000);
    Binned in_order{};
    Big magnitudes;
    for (const double value : values) {
      in_order = in_order + Binned::of(value);
      magnitudes += abs(big(value));
    }
    std::ranges::shuffle(values, random);
    std::array<Binned, 3> parts{};
    for (const double value : values) {
      Binned& part = parts.at(random() % 3);
      part = Binned::of(value) + part;
    }
    ASSERT_EQ(bits_of(in_order.value()), bits_of((parts[2] + (parts[0] + parts[1])).value())) << "trial " << trial;
    ASSERT_TRUE(abs(big(in_order.value()) - big_sum(values)) <= (magnitudes >> 50)) << "trial " << trial;
  }
}

}  // namespace
}  // namespace shardrun
