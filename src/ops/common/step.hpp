// A step is one call of an operation: its inputs, its output and its checked options.
#pragma once

#include <any>

#include "array/memory_source.hpp"
#include "array/selection.hpp"
#include "engine/machine.hpp"

namespace shardrun {

struct Operation;
namespace kmeans {
struct StoredModel;
}

inline constexpr double default_timeout = Timeouts{}.timeout;

struct Step {
  std::string command;
  const Operation* operation = nullptr;  // null for the program's other commands, such as `info`
  std::vector<std::string> inputs;
  std::map<std::string, CallerArray> arrays;         // by the names that stand for them in place of an INPUT
  std::shared_ptr<const kmeans::StoredModel> model;  // if the caller has prepared the one that `model` names

  // How it runs. None of these changes the result.
  std::string output;
  Sink* sink = nullptr;  // takes the results, in place of an output file
  bool force = false;
  bool verify = false;
  bool json = false;
  bool reports = true;            // without the report, a small call takes half the time
  bool keeps_attributes = false;  // even if the sink is no file
  Settings settings;
  double timeout = default_timeout;
  double checkpoint_every = 600;

  // How the inputs are read, and the output's type if the user chose one.
  Selection selection;
  NanPolicy nan = NanPolicy::propagate;
  bool raw = false;
  std::vector<long double> missing;  // stored values; a long double holds every 64-bit integer
  bool skip_absent = false;
  bool joins_as_is = false;  // arrays are lined up by position, whatever they declare
  std::optional<Type> dtype;

  // Expressions, which are empty unless they were given, and the INPUT that each name of --let stands for.
  using Bindings = std::map<std::string, std::string>;
  std::string expr;
  std::string where;
  Bindings bindings;

  // A struct that the operation defines. It is made when the first of its fields is set.
  std::any own_options;

  // What lies in memory does not outlast the process, so a later run could not continue.
  bool has_checkpoints() const { return sink == nullptr && arrays.empty(); }

  template <class Options>
  const Options& options() const {
    static const Options none_set;
    return own_options.has_value() ? std::any_cast<const Options&>(own_options) : none_set;
  }

  // The part of the step that has this type, for an option to set a field in.
  template <class Part>
  Part& part() {
    if constexpr (std::is_same_v<Part, Step> || std::is_same_v<Part, Settings> || std::is_same_v<Part, Selection>) {
      return std::get<Part&>(std::tie(*this, settings, selection));
    } else {
      return own_options.has_value() ? std::any_cast<Part&>(own_options) : own_options.emplace<Part>();
    }
  }

  // The options that shape the result, defaults included, as text for the output's attributes.
  std::map<std::string, std::string> recorded;
  // Those of them that are not at their default, each in its canonical spelling. Checkpoints and jobs compare these.
  std::map<std::string, std::string> identity;
};

}  // namespace shardrun
