#include "ops/kmeans/points.hpp"

#include "ops/kmeans/frame.hpp"
#include "ops/kmeans/incomplete.hpp"

namespace shardrun::kmeans {
namespace {

// Squares of values between 2^-480 and 2^480, and sums of them, neither underflow nor overflow.
constexpr int safe_exponent = 480;

// The square of anything smaller is subnormal.
constexpr int least_root_exponent = -511;

// How far the models may go beyond the limit. It is part of the fixed overhead.
constexpr Index model_allowance = Index{12} << 20;

// Batches that take this much scratch memory keep a GPU full.
constexpr Index most_batch_bytes = Index{2} << 30;

BitRange bits_of(const Magnitudes& magnitudes, Type type) {
  if (magnitudes.empty()) return {};
  const int precision = type == Type::f32 ? 24 : 53;
  return {std::max(Binary::of(magnitudes.smallest()).top() - precision, -1074), Binary::of(magnitudes.largest()).top()};
}

// Holds the weights and their rounded products with the values.
FixedPoint weighted_format(BitRange values, BitRange weights, Index rows) {
  const int lowest = std::max(weights.lowest + std::min(values.lowest, 0), -1074);
  return FixedPoint::covering(lowest, weights.top + std::max(values.top + 1, 0), rows);
}

// Of rows that are divided by their length, in float64.
BitRange at_unit_length(BitRange values, Index columns) {
  return {std::max(values.lowest - values.top - bit_width(columns) - 53, -1074), 1};
}

}  // namespace

Points::Points(Executor& executor, const PointsRequest& request) : executor_(executor) {
  const Input& input = request.input;
  const Budget& budget = executor.budget();
  const Footprint& footprint = request.footprint;
  const Type exact_type = promote(input.type(), Type::f32);
  RowSource source{input, request.weights, executor.my_rows(input.rows()), request.is_cosine ? Type::f64 : exact_type};
  // Rows that Lloyd's iterations need at unit length are better divided once, in a copy.
  if (!(request.is_cosine && footprint.rows.iterates)) source.try_to_borrow(executor);
  space_ = {.columns = input.columns(),
            .sketch_row_bytes = footprint.rows.sketch_row_bytes,
            .keeps_bounds = footprint.rows.iterates};

  // How wide the sums must be is known only after the first pass, so allow for the widest unless that is costly.
  const auto models = [&](int limbs) { return footprint.model_bytes + limbs * footprint.bytes_per_limb; };
  Index spare = budget.spare_bytes - std::clamp(budget.spare_bytes / 8, models(4), models(72));
  batch_bytes_ = executor.on_gpu() ? std::clamp<Index>(spare / 8, 0, most_batch_bytes) : 0;
  cache_bytes_ = std::clamp<Index>(spare / (footprint.rows.iterates ? 8 : 2), 0, footprint.cache_bytes);
  spare -= batch_bytes_ + cache_bytes_;

  const bool counts_missing = input.missing().declared && !request.is_left_out;
  const Survey survey(executor, source, counts_missing);
  rows_.emplace(executor, source, footprint.rows,
                Room{spare, request.keeps_rows_on_host ? budget.spare_host_bytes : 0, batch_bytes_},
                request.scratch_folder, std::bind_front(&Survey::visit, &survey));
  const Timed timed(executor.seconds().prepare);
  const auto [values, weights] = survey.magnitudes();
  is_left_out_ = counts_missing ? choose_left_out_columns(input, survey.missing_counts(), request.incomplete)
                                : request.is_left_out.value_or(is_left_out_);

  bits_ =
      request.is_cosine ? at_unit_length(bits_of(values, exact_type), input.columns()) : bits_of(values, exact_type);
  const BitRange weight_bits =
      is_weighted() ? bits_of(weights, promote(request.weights->type(), Type::f32)) : BitRange{};
  choose_sum_format(request, weights, weight_bits);
  if (const Index needed = models(sum_format_.limbs);
      needed > budget.spare_bytes - rows_->device_bytes() + model_allowance) {
    throw bad_input("the model needs {} MiB beside the buffers; raise {}", ceil_div(needed, 1 << 20),
                    executor.on_gpu() ? "--gpu-memory" : "--memory");
  }
  conditioning_ = {.is_left_out = is_left_out_.empty() ? nullptr : keep_on_device(is_left_out_),
                   .to_unit_length = request.is_cosine,
                   .weights_may_be_missing = is_weighted() && request.weights->missing().declared};
  rows_->set_conditioning(conditioning_);
  choose_metric(request, weight_bits);
  choose_frame(request.scaling);
  rows_->sketch(space_);
}

void Points::choose_sum_format(const PointsRequest& request, const Magnitudes& weights, BitRange weight_bits) {
  if (!is_weighted()) {
    sum_format_ = FixedPoint::covering(bits_.lowest, bits_.top, count());
    return;
  }
  if (weights.empty()) throw bad_input("every weight in {} is zero", request.weights->name());
  if (weight_bits.top + std::max(bits_.top, bit_width(count())) > 1023) {
    throw bad_input("overflow: the weights in {} are too large for float64 beside these values",
                    request.weights->name());
  }
  if (weight_bits.top < 0 && weight_bits.top + bits_.top < std::numeric_limits<double>::min_exponent) {
    throw bad_input("the weights in {} are too small for float64 beside these values; scale them up",
                    request.weights->name());
  }
  sum_format_ = weighted_format(bits_, weight_bits, count());
  weight_scale_ = std::ldexp(1.0, std::min(-weight_bits.top, 1023));
}

void Points::choose_metric(const PointsRequest& request, BitRange weights) {
  if (const Scaling& scaling = request.scaling; !scaling.offsets.empty()) {
    if (bits_.top > 1022)
      throw bad_input("overflow: the values of {} are too large to standardize", request.input.name());
    space_.metric.offsets = keep_on_device(scaling.offsets);
    space_.metric.factors = keep_on_device(scaling.factors);
    return;
  }
  BitRange bits = bits_;
  const bool has_given = request.given.largest > 0;
  if (has_given) {
    bits = {std::min(bits.lowest, Binary::of(request.given.smallest).exponent),
            std::max(bits.top, Binary::of(request.given.largest).top())};
  }
  const int top = bits.top + std::max(weights.top / 2, 0);  // a cost is a weight times a square
  const int power = std::clamp(safe_exponent - top, -1022, 1023);
  if (power < 0 && bits.lowest + power < least_root_exponent) {
    // Scaling down would make the small values all look alike, so the large ones must fit as they are.
    if (2 * (top + 1) + bit_width(space_.columns) < 1023) return;
    throw bad_input(
        "overflow: no scale lets float64 hold the squares of both the largest and the smallest values of {}{}",
        request.input.name(), has_given ? " and the centroids" : "");
  }
  if (power < 0 || bits.lowest + std::min(weights.top / 2, 0) < -safe_exponent)
    space_.metric.scale = std::ldexp(1.0, power);
}

// Training depends on the frame, so every rank chooses from the same rows.
void Points::choose_frame(const Scaling& scaling) {
  Worker& lead = executor_.lead();
  const Index columns = space_.columns;
  const Index count = std::min(this->count(), std::clamp<Index>((1 << 15) / columns, 7, 127));
  std::vector<Index> chosen(count);
  for (Index i = 0; i < count; ++i) chosen[i] = Range{0, this->count()}.share(i, count).begin;
  auto* rows = lead.scratch<double>(slot::scores, count * columns);
  fetch(chosen, rows);

  const bool scaled = !scaling.offsets.empty();
  const Metric on_host{space_.metric.scale, scaled ? scaling.offsets.data() : nullptr, scaling.factors.data()};
  std::vector<double> placed;
  for (const double value : lead.download(rows, count * columns))
    placed.push_back(on_host.place(value, std::ssize(placed) % columns));
  const auto on_device = [&](const FrameChoice& choice) {
    return Frame{keep_on_device(choice.center), keep_on_device(choice.spread_ranks), choice.scale};
  };
  space_.frame =
      on_device(kmeans::choose_frame(placed, columns, scaled ? 1 : std::ldexp(space_.metric.scale, bits_.top - 1)));
  space_.anchors = {space_.frame};
  if (const auto anchors = executor_.on_gpu() ? choose_anchors(placed, columns) : std::nullopt)
    space_.anchors = {on_device(*anchors), static_cast<int>(std::ssize(anchors->center) / columns),
                      anchors->separation};
}

void Points::fetch(const std::vector<Index>& rows, double* to) {
  std::vector<Pick> mine;
  for (Index i = 0; i < std::ssize(rows); ++i) {
    if (rows_->source().range.contains(rows[i])) mine.push_back({rows[i], i});
  }
  std::ranges::sort(mine, {}, &Pick::from);
  const Index words = std::ssize(rows) * space_.columns;
  executor_.lead().backend().fill(to, 0, 8 * words);
  rows_->gather(executor_.lead(), mine, to);
  // One rank has each row and the others have zero bits, so adding the bits copies it.
  executor_.combine(reinterpret_cast<std::int64_t*>(to), reinterpret_cast<std::int64_t*>(to), words, Combine::sum);
}

void Points::normalize(Worker& worker, double* centroids, Index count) const {
  if (is_cosine())
    worker.backend().kmeans().rows().to_unit_length(centroids, count, space_.columns, conditioning_.is_left_out);
}

}  // namespace shardrun::kmeans
