// An expression as a Source. Its values are computed a box at a time, on the host or on a worker's device.
#pragma once

#include "array/expression/derived.hpp"
#include "array/expression/operands.hpp"
#include "array/expression/terms.hpp"

namespace shardrun::expression {

class Computed final : public Derived {
 public:
  Computed(std::string name, Schema schema, Program program, std::vector<Operand> operands,
           std::vector<PossibleFault> faults);

  // The source of an input that takes whole rows of an expression, or else null.
  static const Computed* behind(const Input& input);

  bool can_fault() const { return program_.can_fault; }
  // The most that the operands of one value take on a device.
  Index operand_bytes() const { return reader_.bytes_a_value(); }
  // `to` is in the device's memory. Throws if a value is at fault.
  void evaluate(Device& device, const Region& region, std::byte* to) const;

  void fill(const Region& region, std::byte* to) const override;
  std::string describe(Index row, Index column) const override;
  std::vector<Auxiliary> auxiliaries() const override;
  std::vector<Index> shard_bounds() const override { return shard_bounds_; }
  void borrow_rows(Index count) const override;

 private:
  void follow_shards();
  void derive_hints();
  // Whether each value has an element of the leading operand to itself. If so, that is its place in a message.
  bool has_stored_places() const;
  std::string place_of(Index row, Index column) const;
  void evaluate_box(Device& device, const Box& box, const Strided& result) const;
  // Returns the fault word, in which the index counts from the first of these values.
  Index run(Device& device, const Shape& counts, const std::vector<Strided>& arrays) const;

  Program program_;
  OperandReader reader_;
  std::vector<PossibleFault> faults_;
  const Operand* leading_ = nullptr;  // the first of those that vary along the most values
  std::vector<Index> shard_bounds_;
};

}  // namespace shardrun::expression
