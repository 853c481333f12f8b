#include "array/expression/computed.hpp"

#include <fmt/ranges.h>

namespace shardrun::expression {
namespace {

class Host final : public Device {
 public:
  bool is_gpu() const override { return false; }

  const void* load(const Input& input, const Region& region, int slot) override {
    return gather(region.size() * size_of(input.type()), [&](std::byte* to) { input.read(region, to); }, slot);
  }

  const void* gather(Index bytes, const std::function<void(std::byte*)>& read, int slot) override {
    Buffer& buffer = buffers_[slot];
    if (buffer.bytes() < bytes) buffer = Buffer::host(bytes);
    read(buffer.data());
    return buffer.data();
  }

  void note_read(const Input& /*input*/, Index /*bytes*/) override {}

  Index run(Evaluate job, bool /*can_fault*/) override {
    std::int64_t fault = no_index;
    job.fault = &fault;
    job.run_on_host();
    return fault;
  }

 private:
  std::map<int, Buffer> buffers_;
};

std::string identity_of(const Program& program, const std::vector<Operand>& operands) {
  std::string text = fmt::format("{}", program.constants);
  for (const Instruction& one : program.instructions)
    text += fmt::format(" {} {} {}", static_cast<int>(one.op), one.slot, fmt::join(one.arguments, ","));
  for (const Operand& operand : operands) {
    text += '\n' + operand.input->key();
    for (const Pick& pick : operand.picks)
      text += fmt::format(" {} {} {}", pick.axis.value_or(SIZE_MAX), pick.first, pick.step);
  }
  return text;
}

// Joins the axes that follow each other in memory. Nothing if too many are left.
std::optional<Access> access_to(const Strided& array, const Shape& counts) {
  // Only the result is written through it.
  Access access{.data = const_cast<std::byte*>(array.data), .missing = array.missing, .type = array.type, .axes = 0};
  for (std::size_t axis = counts.size(); axis-- > 0;) {
    if (counts[axis] == 1) continue;
    const int last = access.axes - 1;
    if (last >= 0 && array.strides[axis] == access.strides[last] * access.lengths[last]) {
      access.lengths[last] *= counts[axis];
      continue;
    }
    if (access.axes == Access::most_axes) return {};
    access.lengths[access.axes] = counts[axis];
    access.strides[access.axes++] = array.strides[axis];
  }
  access.axes = std::max(access.axes, 1);
  return access;
}

Shape indices_of(Index element, const Shape& shape) {
  Shape indices(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; element /= shape[axis]) indices[axis] = element % shape[axis];
  return indices;
}

// How many of the result's values have an element of the operand to themselves.
Index reach_of(const Operand& operand, const Shape& shape) {
  Index reach = 1;
  for (const Pick& pick : operand.picks) reach *= pick.axis ? shape[*pick.axis] : 1;
  return reach;
}

}  // namespace

Computed::Computed(std::string name, Schema schema, Program program, std::vector<Operand> operands,
                   std::vector<PossibleFault> faults)
    : Derived(std::move(name), std::move(schema), identity_of(program, operands)),
      program_(std::move(program)),
      reader_(std::move(operands)),
      faults_(std::move(faults)) {
  if (reader_.operands().empty()) return;
  leading_ = &*std::ranges::max_element(reader_.operands(), {},
                                        [&](const Operand& operand) { return reach_of(operand, schema_.shape); });
  follow_shards();
  derive_hints();
}

const Computed* Computed::behind(const Input& input) {
  return input.is_flattened() ? nullptr : dynamic_cast<const Computed*>(input.sources().front().get());
}

void Computed::follow_shards() {
  for (const Operand& operand : reader_.operands()) {
    const std::vector<Index>& bounds = operand.input->shard_bounds();
    if (bounds.empty()) continue;
    if (operand.picks.front() != Pick{.axis = 0} || operand.input->rows() != schema_.rows()) {
      throw bad_input("each rank holds some rows of {}, so an expression must keep its first axis whole and first",
                      operand.input->name());
    }
    if (!shard_bounds_.empty() && bounds != shard_bounds_)
      throw bad_input("each rank must hold the same rows of {} as of the other operands", operand.input->name());
    shard_bounds_ = bounds;
  }
}

// Those of every operand whose axes the expression takes whole.
// Where operands have one of the same name, the leading operand's counts.
std::vector<Auxiliary> Computed::auxiliaries() const {
  std::vector<Auxiliary> kept;
  const auto take_from = [&](const Operand& operand) {
    const auto is_whole = [&](std::size_t axis) {
      const Pick& pick = operand.picks[axis];
      return pick.axis && pick.first == 0 && pick.step == 1 &&
             schema_.shape[*pick.axis] == operand.input->shape()[axis];
    };
    for (Auxiliary& auxiliary : operand.source().auxiliaries()) {
      if (!std::ranges::all_of(auxiliary.axes, is_whole) ||
          std::ranges::count(kept, auxiliary.name, &Auxiliary::name) > 0)
        continue;
      for (std::size_t& axis : auxiliary.axes) axis = *operand.picks[axis].axis;
      kept.push_back(std::move(auxiliary));
    }
  };
  if (leading_ != nullptr) take_from(*leading_);
  for (const Operand& operand : reader_.operands()) {
    if (&operand != leading_) take_from(operand);
  }
  return kept;
}

void Computed::borrow_rows(Index count) const {
  for (const Operand& operand : reader_.operands()) operand.input->borrow_rows(count);
}

// Tiles suit the chunks of the largest operands.
void Computed::derive_hints() {
  const Shape& shape = schema_.shape;
  hints_ = {.is_column_major = leading_->source().hints().is_column_major && schema_.columns() > 1,
            .is_in_memory = true,
            .lies_on_gpu = true};
  for (const Operand& operand : reader_.operands()) {
    const ReadHints& own = operand.source().hints();
    if (reach_of(operand, shape) < reach_of(*leading_, shape)) continue;
    hints_.is_in_memory &= own.is_in_memory;
    hints_.lies_on_gpu &= own.lies_on_gpu;
    hints_.is_one_array &= own.is_one_array && (own.chunk_rows == 0 || operand.input->shape() == shape);
    hints_.interleaved = std::max(hints_.interleaved, own.interleaved);
    if (own.chunk_rows == 0 || shape.empty()) continue;
    const bool keeps_rows = !operand.picks.empty() && operand.picks.front().axis == std::size_t{0};
    hints_.chunk_rows = std::max(hints_.chunk_rows, keeps_rows ? own.chunk_rows : 1);
    hints_.chunk_span = std::max(hints_.chunk_span, std::min(own.chunk_span, schema_.columns()));
    if (own.chunk_shape.size() != operand.picks.size()) continue;
    hints_.chunk_shape.resize(shape.size(), 1);
    for (std::size_t number = 0; number < operand.picks.size(); ++number) {
      const Pick& pick = operand.picks[number];
      if (!pick.axis) continue;
      const Index length = std::min(ceil_div(own.chunk_shape[number], std::abs(pick.step)), shape[*pick.axis]);
      hints_.chunk_shape[*pick.axis] = std::max(hints_.chunk_shape[*pick.axis], length);
    }
  }
}

bool Computed::has_stored_places() const {
  return leading_ != nullptr && reach_of(*leading_, schema_.shape) >= count_of(schema_.shape);
}

std::string Computed::describe(Index row, Index column) const {
  // A message that gives the value must not seem to speak of the operand's.
  const bool is_operand = !has_stored_places() || name_ == leading_->input->name();
  return (is_operand ? "" : name_ + " for ") + place_of(row, column);
}

std::string Computed::place_of(Index row, Index column) const {
  if (!has_stored_places()) return Derived::describe(row, column);
  const Shape indices = indices_of(row * schema_.columns() + column, schema_.shape);
  Index element = 0;
  for (std::size_t axis = 0; axis < leading_->picks.size(); ++axis) {
    const Pick& pick = leading_->picks[axis];
    element = element * leading_->input->shape()[axis] + pick.first + (pick.axis ? indices[*pick.axis] * pick.step : 0);
  }
  return leading_->input->describe(element);
}

void Computed::fill(const Region& region, std::byte* to) const {
  Host host;
  evaluate(host, region, to);
}

void Computed::evaluate(Device& device, const Region& region, std::byte* to) const {
  const auto visit = [&](const Box& box, Index offset) {
    const Type type = packing().type();
    Strided result{to + offset * size_of(type), type, packing().missing(), dense_strides(box.count)};
    if (!region.is_one_run()) result.strides.front() = region.columns;
    evaluate_box(device, box, result);
  };
  if (region.is_one_run())
    return for_each_box(std::span(schema_.shape), Range{0, region.size()}.shifted(region.first), visit);
  const Index width = schema_.columns();
  for_each_box(schema_.shape, Range{0, region.rows}.shifted(region.first / width),
               Range{0, region.columns}.shifted(region.first % width), visit);
}

void Computed::evaluate_box(Device& device, const Box& box, const Strided& result) const {
  std::vector<Strided> arrays = reader_.read(device, box);
  arrays.push_back(result);
  const Index word = run(device, box.count, arrays);
  if (word == no_index) return;
  const Shape indices = indices_of(word >> Evaluate::fault_bits, box.count);
  Index element = 0;
  for (std::size_t axis = 0; axis < indices.size(); ++axis)
    element = element * schema_.shape[axis] + box.start[axis] + indices[axis];
  const PossibleFault& fault = faults_.at(word % (1 << Evaluate::fault_bits) - 1);
  throw fault.place.mistake(
      fmt::format("for {}, {}", place_of(element / schema_.columns(), element % schema_.columns()), fault.cause));
}

Index Computed::run(Device& device, const Shape& counts, const std::vector<Strided>& arrays) const {
  std::vector<Access> accesses;
  for (const Strided& array : arrays) {
    if (const auto access = access_to(array, counts)) accesses.push_back(*access);
  }
  if (accesses.size() == arrays.size()) return device.run(program_.job(accesses, count_of(counts)), program_.can_fault);
  // An array has more axes than the kernel takes, so this goes along the outermost.
  const auto axis = std::ranges::find_if(counts, [](Index count) { return count > 1; }) - counts.begin();
  Shape inner = counts;
  inner[axis] = 1;
  std::vector<Strided> layer = arrays;
  for (Index i = 0; i < counts[axis]; ++i) {
    if (const Index word = run(device, inner, layer); word != no_index)
      return word + (i * count_of(inner) << Evaluate::fault_bits);
    for (Strided& array : layer) array.data += array.strides[axis] * size_of(array.type);
  }
  return no_index;
}

}  // namespace shardrun::expression
