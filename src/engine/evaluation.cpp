#include "engine/evaluation.hpp"

#include "array/expression/computed.hpp"
#include "engine/worker.hpp"

namespace shardrun {
namespace {

class WorkersDevice final : public expression::Device {
 public:
  explicit WorkersDevice(Worker& worker) : worker_(worker), backend_(worker.backend()) {}

  bool is_gpu() const override { return backend_.is_gpu(); }

  const void* load(const Input& input, const Region& region, int slot) override {
    const Index before = worker_.bytes_read;
    const void* values = worker_.load(input, region, input.type(), first_slot + slot).data;
    if (is_derived(input)) worker_.bytes_read = before;
    return values;
  }

  const void* gather(Index bytes, const std::function<void(std::byte*)>& read, int slot) override {
    const Timed timed(worker_.seconds_reading);
    std::byte* on_device = worker_.scratch(first_slot + slot, bytes);
    const Buffer on_host = is_gpu() ? Buffer::host(bytes) : Buffer();
    read(is_gpu() ? on_host.data() : on_device);
    if (is_gpu()) backend_.copy(on_device, on_host.data(), bytes);
    if (is_gpu()) backend_.wait();
    return on_device;
  }

  void note_read(const Input& input, Index bytes) override { worker_.bytes_read += is_derived(input) ? 0 : bytes; }

  Index run(expression::Evaluate job, bool can_fault) override {
    std::int64_t fault = no_index;
    job.fault = &fault;
    if (is_gpu()) upload(job);
    job.run(backend_);
    return is_gpu() && can_fault ? worker_.download(job.fault, 1).front() : fault;
  }

 private:
  // Above those of any operation.
  static constexpr int program_slot = 1000;
  static constexpr int first_slot = 1001;

  static bool is_derived(const Input& input) {
    return dynamic_cast<const expression::Derived*>(input.sources().front().get()) != nullptr;
  }

  // In one copy, which CUDA has staged by the time it returns, since the words are not pinned.
  void upload(expression::Evaluate& job) {
    const auto for_each_array = [&](const auto& visit) {
      visit(job.fault, 1);
      if (job.is_short()) return;
      visit(job.instructions, job.instruction_count);
      visit(job.constants, job.constant_count);
      visit(job.accesses, job.operand_count + 1);
    };
    std::string bytes;
    for_each_array(
        [&]<class T>(T* array, int count) { bytes.append(reinterpret_cast<const char*>(array), count * sizeof(T)); });
    std::byte* copy = worker_.scratch(program_slot, std::ssize(bytes));
    backend_.copy(copy, bytes.data(), std::ssize(bytes));
    for_each_array([&]<class T>(T*& array, int count) {
      array = reinterpret_cast<T*>(copy);
      copy += count * sizeof(T);
    });
  }

  Worker& worker_;
  Backend& backend_;
};

}  // namespace

Index operand_bytes_of(const Input& input) {
  Index most = 0;
  for (const auto& source : input.sources()) {
    if (const auto* computed = dynamic_cast<const expression::Computed*>(source.get()))
      most = std::max(most, computed->operand_bytes());
  }
  return most;
}

bool try_evaluate(Worker& worker, const Input& input, std::span<const Region> regions, std::byte* to) {
  const expression::Computed* computed = expression::Computed::behind(input);
  if (computed == nullptr) return false;
  WorkersDevice device(worker);
  for (Region region : regions) {
    region.first += input.rows_of_sources().begin * input.columns();
    if (region.size() > 0) computed->evaluate(device, region, to);
    to += region.size() * size_of(input.type());
  }
  return true;
}

}  // namespace shardrun
