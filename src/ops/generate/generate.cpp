#include "kernels/random.hpp"
#include "ops/common/operation.hpp"

namespace shardrun {
namespace {

enum class Distribution : std::uint8_t { uniform, normal, integers, blobs };

using Bounds = std::pair<long double, long double>;  // a long double holds every 64-bit integer

struct GenerateOptions {
  Distribution distribution = Distribution::uniform;
  Shape shape;
  std::optional<Bounds> range;
  Index centers = 8;
  std::uint64_t seed = 0;
};

Bounds usual_range(Distribution kind) {
  if (kind == Distribution::blobs) return {-10, 10};
  return {0, kind == Distribution::integers ? 100 : 1};
}

Shape parse_shape(const std::string& text) {
  Shape shape;
  long double count = 1;
  for (const std::string& part : split(text, ','))
    count *= std::max<Index>(1, shape.emplace_back(parse_count(part, 0)));
  if (shape.empty() || shape.size() > 32 || count > max_elements)
    throw BadValue("N or N,D, with at most 2^54 values in all");
  return shape;
}

Bounds parse_range(const std::string& text) {
  const auto parts = split(text, ':');
  if (parts.size() != 2 || parse_number(parts[0]) >= parse_number(parts[1])) throw BadValue("LO:HI, with LO below HI");
  return {parse_number(parts[0]), parse_number(parts[1])};
}

// The operand is no input, so it is recorded as an option.
void take_distribution(StepCheck& check) {
  Step& step = check.step;
  if (step.inputs.size() != 1) return;
  const std::string name = std::exchange(step.inputs, {}).front();
  auto& options = step.part<GenerateOptions>();
  try {
    options.distribution = parse_choice<Distribution>(name, {"uniform", "normal", "integers", "blobs"});
  } catch (const BadValue& expected) {
    check.mistakes.push_back({"input", expected.message("the distribution", name)});
  }
  step.recorded["distribution"] = step.identity["distribution"] = name;
  if (options.range == usual_range(options.distribution)) step.identity.erase("range");
}

// Each value is a function of the seed and its place, so any ranks and threads write the same file.
class Generator {
 public:
  Generator(const GenerateOptions& options, Type type)
      : options_(options),
        type_(type),
        columns_(columns_of(options_.shape)),
        values_(options.seed),
        centers_(values_.stream(0)),
        members_(values_.stream(1)) {
    using enum Distribution;
    const Distribution kind = options_.distribution;
    std::tie(low_, high_) = options_.range.value_or(usual_range(kind));
    if (kind == normal && options_.range) throw bad_input("normal takes no --range");
    if (kind != integers && !is_float(type)) throw bad_input("--dtype {} needs `generate integers`", name_of(type));
    if (kind == integers) check_integer_range();
  }

  void fill(const Output& out, Range elements) const {
    for (Index element = elements.begin; element < elements.end; ++element) {
      const Index at = element - elements.begin;
      switch (options_.distribution) {
        case Distribution::uniform: out.put(at, uniform(element)); break;
        case Distribution::normal: out.put(at, values_.normal(element)); break;
        case Distribution::integers: out.put(at, first_integer_ + values_.below(element, integer_count_)); break;
        case Distribution::blobs: out.put(at, center(element) + values_.normal(element)); break;
      }
    }
  }

 private:
  void check_integer_range() {
    if (low_ != std::trunc(low_) || high_ != std::trunc(high_))
      throw bad_input("the --range of integers must be whole numbers");
    const int bits = static_cast<int>(8 * size_of(type_));
    const int digits = is_float(type_) ? std::array{11, 24, 53}.at(bits / 32) : bits - (is_unsigned(type_) ? 0 : 1);
    const long double limit = std::ldexp(1.0L, digits);
    if (low_ < (is_unsigned(type_) ? 0 : -limit) || high_ > limit)
      throw bad_input("overflow: the --range does not fit {}", name_of(type_));
    first_integer_ = static_cast<Int128>(low_);
    integer_count_ = static_cast<Int128>(high_) - first_integer_;
  }

  double between(double fraction) const {
    return static_cast<double>(low_) * (1 - fraction) + static_cast<double>(high_) * fraction;
  }

  // Rounding to the type can reach the end of the range, which is then drawn again.
  double uniform(Index element) const {
    for (int attempt = 0; attempt < 256; ++attempt) {
      const double drawn = between((attempt == 0 ? values_ : members_.stream(attempt)).uniform(element));
      const double value = with_type(type_, [&]<class T>(T) { return static_cast<double>(static_cast<T>(drawn)); });
      if (!is_finite(value)) throw bad_input("overflow: the --range does not fit {}", name_of(type_));
      if (value >= static_cast<double>(low_) && value < static_cast<double>(high_)) return value;
    }
    throw bad_input("the --range is too narrow for {}", name_of(type_));
  }

  double center(Index element) const {
    const auto chosen = static_cast<Index>(members_.below(element / columns_, options_.centers));
    return between(centers_.stream(chosen).uniform(element % columns_));
  }

  const GenerateOptions& options_;
  Type type_;
  Index columns_;
  Random values_;
  Random centers_;
  Random members_;
  long double low_ = 0;
  long double high_ = 0;
  Int128 first_integer_ = 0;
  Int128 integer_count_ = 0;
};

Computation prepare_generate(Context& context) {
  const auto& options = context.step.options<GenerateOptions>();
  const Type type = context.step.dtype.value_or(options.distribution == Distribution::integers ? Type::i64 : Type::f32);
  const Generator generator(options, type);
  const Target target = context.declare(Target::of("data", type, options.shape));

  return {[generator, target, type](Executor& executor, Journal& journal) {
            Pass pass(executor, journal, target.spec.shape, Axis::all, {size_of(type), size_of(type)});
            pass.for_all_tiles([&](Worker& worker, const Tile& tile, Index) {
              generator.fill(worker.output(target, tile.steps.size()), tile.steps);
              worker.store({&target, 1}, tile.region);
            });
            return describe_array(target);
          },
          {.is_for_cpu = true}};
}

}  // namespace

Operation generate_operation() {
  const ValueType<Shape> shape{{ValueKind::list, "N[,D]", canonical_numbers}, parse_shape};
  const ValueType<Bounds> range{{ValueKind::range, "LO:HI", canonical_numbers}, parse_range};
  const Options own{required(option("shape", &GenerateOptions::shape, shape, "rows and columns")),
                    option("range", &GenerateOptions::range, range,
                           "HI is excluded (default 0:1; 0:100 for integers; -10:10 for the centres of blobs)"),
                    option("centers", &GenerateOptions::centers, takes::count("K", 1), "the number of blobs", "8"),
                    dtype_option(), seed_option(&GenerateOptions::seed)};
  return {{.name = "generate",
           .summary = "Random test data",
           .example = "blobs --shape 100000,8 --centers 5 -o points.h5",
           .operands =
               {.form = "uniform|normal|integers|blobs", .count = 1, .kind = ValueKind::choice, .key = "distribution"},
           .options = join({own, running_options()}),
           .check = take_distribution},
          prepare_generate,
          [](const report::Result& result) { return report::spread_figures(result, "data", "values", "value"); }};
}

}  // namespace shardrun
