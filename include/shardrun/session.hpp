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

struct Result {
  std::map<std::string, Array> arrays{};  // named like the data sets of the output file; empty if there is such a file
  std::string report{};                   // the JSON that --json prints
  std::string attributes{};               // of the output file, as JSON; empty unless the call was to keep them

  // Throws BadInput if there is no such array.
  SHARDRUN_API const Array& operator[](const std::string& name) const;
};

// The centroids, metric and scaling of a result of kmeans, ready for predict. It holds a copy of centroids that are
// on the host. Those on a GPU it shares with the result, so they must not change afterwards.
class SHARDRUN_API KmeansModel {
 public:
  // Needs the array `centroids`, and `offset` and `factor` if there are any. Without attributes, the metric is
  // Euclidean.
  explicit KmeansModel(const Result& result);

  class State;
  const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

// Text as on the command line, an array in place of an INPUT, or the `model` of predict.
using Operand = std::variant<std::string, ArrayView, KmeansModel>;
// By their long names, without the dashes. A flag is "true" or "false".
using Arguments = std::map<std::string, Operand>;

// What one call may choose for itself. None of it changes a result's values.
struct CallOptions {
  std::optional<void*> stream{};  // in place of the session's
  bool keeps_attributes = false;  // fills Result::attributes, for Session::save() and KmeansModel
  bool reports = true;            // fills Result::report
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
  Result run(std::string_view operation, const std::vector<Operand>& inputs, const Arguments& options = {},
             const CallOptions& call = {});

  // Writes the file that the option "output" would have given. The result must have its attributes.
  void save(const Result& result, const std::string& path, bool may_replace = false);
  // Reads an output file into host memory, with its attributes. Every rank gets all of it.
  Result load(const std::string& path);

 private:
  class State;
  std::unique_ptr<State> state_;
};

// Of the library that is loaded, such as "0.1.0".
SHARDRUN_API std::string_view version();
SHARDRUN_API std::vector<std::string> operation_names();

struct OptionDescription {
  std::string name;  // long, without the dashes
  // What its text is made of: "flag", "boolean", "choice", "type", "number", "list", "range", "text", "input" or
  // "bindings", which are lines of NAME=INPUT.
  std::string kind;
  std::string value_name;  // as help shows it, such as "N" or "auto|gpu|cpu"
  std::string help;
  std::string fallback;  // the default as it would be typed, if there is one
  bool is_required = false;
};

struct OperationDescription {
  std::string summary;
  std::vector<OptionDescription> options;
};

// Throws BadInput if there is no such operation.
SHARDRUN_API OperationDescription describe_operation(std::string_view name);

}  // namespace shardrun
