// Runs shardrun's operations inside the caller's process, and changes nothing in that process.
#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <variant>

#include "shardrun/array.hpp"

namespace shardrun {

enum class Device : std::uint8_t { automatic, gpu, cpu };

// No option changes a result.
struct SessionOptions {
  // MPI_Comm_c2f() of a communicator, which the session duplicates. Without one, MPI is never called.
  std::optional<int> communicator{};

  Device device = Device::automatic;
  std::optional<int> gpu{};  // this rank's CUDA device, unless the session should choose
  void* stream = nullptr;    // the cudaStream_t whose work must end before arrays on the GPU are read

  bool results_on_gpu = false;  // even if no array was given there

  // For each rank. Zero asks for the commands' default.
  std::int64_t memory = 0;
  std::int64_t gpu_memory = 0;
  std::int64_t threads = 0;

  // Any thread may ask, many times a second. If it is true on one rank, the call throws Exit::stopped on all.
  std::function<bool()> should_stop{};
  // These two are called on rank 0 by the calling thread. `fraction` is empty if the total is not known.
  std::function<void(std::string_view message)> log{};
  std::function<void(std::string_view text, std::optional<double> fraction)> progress{};
};

// Text as on the command line, or an array in place of an INPUT.
using Operand = std::variant<std::string, ArrayView>;
// By their long names, without the dashes. A flag is "true" or "false".
using Arguments = std::map<std::string, Operand>;

struct Result {
  std::map<std::string, Array> arrays;  // named like the data sets of the output file; empty if there is such a file
  std::string report;                   // the JSON that --json prints

  // Throws BadInput if there is no such array.
  SHARDRUN_API const Array& operator[](const std::string& name) const;
};

// With a communicator, making a session, running an operation and destroying the session are collective calls.
class SHARDRUN_API Session {
 public:
  explicit Session(const SessionOptions& options = {});
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  int rank() const;
  int ranks() const;

  // Runs an operation such as "reduce" or "kmeans". The results go to the file that the option "output" names, or else
  // to memory: the GPU's if an array was given there, and otherwise the host's.
  //
  // An error on any rank is thrown on all, as BadInput or Error, and the session can then be used again. Calls from
  // several threads run one after another.
  Result run(std::string_view operation, const std::vector<Operand>& inputs, const Arguments& options = {});

 private:
  class State;
  std::unique_ptr<State> state_;
};

// Of the library that is loaded, such as "0.1.0".
SHARDRUN_API std::string_view version();
SHARDRUN_API std::vector<std::string> operation_names();

}  // namespace shardrun
