// Brings an expression's operands to a device for one box of its result, and reads each only once.
#pragma once

#include "array/input.hpp"
#include "array/subscript.hpp"
#include "core/box.hpp"
#include "kernels/expression/program.hpp"

namespace shardrun::expression {

// Index i along the result's `axis` is index first + i * step of an operand's own axis. Without one, it is `first`.
struct Pick {
  std::optional<std::size_t> axis;
  Index first = 0;
  Index step = 1;

  auto operator<=>(const Pick&) const = default;
};

struct Operand {
  std::shared_ptr<const Input> input;  // of one whole source
  std::vector<Pick> picks;             // one for each of its axes

  bool operator==(const Operand&) const = default;
  const Source& source() const { return *input->sources().front(); }
};

// Where a program runs: the host, or a worker's CPU or GPU. A slot's memory lasts until the slot is used again.
class Device {
 public:
  virtual ~Device() = default;

  virtual bool is_gpu() const = 0;
  virtual const void* load(const Input& input, const Region& region, int slot) = 0;
  // Values that `read` puts in host memory.
  virtual const void* gather(Index bytes, const std::function<void(std::byte*)>& read, int slot) = 0;
  // Counts the bytes of an operand that did not come through load().
  virtual void note_read(const Input& input, Index bytes) = 0;
  // The job's own arrays are in host memory, and it has no fault word yet. Returns that word if `can_fault`.
  virtual Index run(Evaluate job, bool can_fault) = 0;
};

// The values of a box, with a stride for each of its axes.
struct Strided {
  const std::byte* data = nullptr;
  Type type = Type::f64;
  Missing missing;
  Shape strides;
};

class OperandReader {
 public:
  explicit OperandReader(std::vector<Operand> operands);

  const std::vector<Operand>& operands() const { return operands_; }
  // The most that read() holds for each value of a box.
  Index bytes_a_value() const;
  // One for each operand.
  std::vector<Strided> read(Device& device, const Box& box) const;

 private:
  // Operands that take the same part of an array, apart from its short last axes: pos[:,0] and pos[:,1].
  struct Window {
    std::vector<Pick> picks;  // of the axes before those
    std::vector<std::size_t> operands;
  };

  // Windows that are shifted against each other, and may overlap: t[1:] and t[:-1].
  struct Feed {
    const Input* input = nullptr;
    std::vector<Window> windows;
  };

  std::size_t axes_before_short_ones(const Operand& operand) const;

  std::vector<Operand> operands_;
  std::vector<Feed> feeds_;
};

}  // namespace shardrun::expression
