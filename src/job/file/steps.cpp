#include "job/file/steps.hpp"

#include <fmt/ranges.h>

#include <set>

#include "ops/common/suggest.hpp"
#include "ops/common/values.hpp"
#include "ops/operations.hpp"

namespace shardrun::job {
namespace {

using Kind = Entry::Kind;
using Names = std::vector<std::string>;

bool contains(const Names& names, const std::string& name) { return std::ranges::count(names, name) > 0; }

Names keys_of(const Operation& operation) {
  Names keys{"op", "input"};
  if (operation.operands.key != "input") keys.push_back(operation.operands.key);
  for (const Option& option : operation.options) keys.push_back(option.key());
  return keys;
}

Names ops_with(const std::string& key) {
  Names ops;
  for (const Operation& operation : operations()) {
    if (contains(keys_of(operation), key)) ops.push_back(operation.name);
  }
  return ops;
}

Names all_keys() {
  std::set<std::string> keys;
  for (const Operation& operation : operations()) {
    std::ranges::copy(keys_of(operation), std::inserter(keys, keys.end()));
  }
  return {keys.begin(), keys.end()};
}

// What would be typed for the option; nothing if the value is of the wrong kind.
std::optional<std::string> text_for(const Option& option, const Entry& entry) {
  const ValueKind kind = option.form.kind;
  if (kind == ValueKind::flag) return entry.kind == Kind::boolean ? std::optional("") : std::nullopt;
  if (entry.kind == Kind::single) return entry.items.front();
  if (kind == ValueKind::bindings && (entry.kind == Kind::list || entry.kind == Kind::table))
    return fmt::to_string(fmt::join(entry.items, "\n"));
  if (entry.kind == Kind::boolean && kind == ValueKind::boolean) return entry.is_false() ? "no" : "yes";
  if (entry.kind == Kind::list && (kind == ValueKind::list || kind == ValueKind::range))
    return fmt::to_string(fmt::join(entry.items, kind == ValueKind::range ? ":" : ","));
  return {};
}

// Reads one table as a step of `operation`.
class StepReader {
 public:
  StepReader(const Operation& operation, int line) : operation_(operation), step_{.line = line} {}

  // A later entry replaces an earlier one.
  void take(const Entry& entry) {
    entries_.insert_or_assign(entry.key == operation_.operands.key ? "input" : entry.key, entry);
  }

  // A misspelt key counts as the one meant, so that it is not also reported as absent.
  void take_own(const Entry& entry) {
    const Names keys = keys_of(operation_);
    if (contains(keys, entry.key)) return take(entry);
    if (const Names others = ops_with(entry.key); !others.empty()) {
      problems_.push_back({entry.line, fmt::format("{} has no key '{}'; it is an option of {}", operation_.name,
                                                   entry.key, fmt::join(others, ", "))});
      return;
    }
    const std::string see_help = fmt::format("; `shardrun {} --help` lists the options", operation_.name);
    problems_.push_back({entry.line, fmt::format("{} has no key '{}'{}", operation_.name, entry.key,
                                                 suggestion(entry.key, keys, see_help))});
    Entry meant = entry;
    meant.key = nearest_name(entry.key, keys);
    if (!meant.key.empty()) take(meant);
  }

  JobStep finish(const Given& overrides, std::vector<Problem>& problems) {
    for (const auto& [key, entry] : entries_) step_.lines[key] = step_.lines[entry.key] = entry.line;
    Given given = read_options();
    for (const auto& [name, value] : overrides) given[name] = value;
    auto checked = check_step(operation_, &operation_, read_inputs(), given, Origin::job_file);
    for (const auto& [key, message] : checked.mistakes) {
      if (!refused_.contains(key))
        problems_.push_back({step_.lines.contains(key) ? step_.lines[key] : step_.line, message});
    }
    step_.step = std::move(checked.step);
    problems.insert(problems.end(), problems_.begin(), problems_.end());
    return step_;
  }

 private:
  void refuse(const std::string& key, const Problem& problem) {
    refused_.insert(key);
    problems_.push_back(problem);
  }

  Given read_options() {
    Given given;
    for (const Option& option : operation_.options) {
      const auto found = entries_.find(option.key());
      if (found == entries_.end()) continue;
      const Entry& entry = found->second;
      const auto text = text_for(option, entry);
      if (!text) refuse(entry.key, entry.must_be(option.is_flag() ? "true or false" : option.form.name));
      if (text && !(option.is_flag() && entry.is_false())) given[option.name] = *text;
    }
    return given;
  }

  Names read_inputs() {
    const auto found = entries_.find("input");
    if (found == entries_.end()) {
      refuse("input", {step_.line, fmt::format("{} needs {} = {}", operation_.name, operation_.operands.key,
                                               operation_.operands.form)});
      return {};
    }
    const Entry& entry = found->second;
    if (entry.kind == Kind::single || entry.kind == Kind::list) return entry.items;
    refuse("input", entry.must_be("text, or a list of texts"));
    return {};
  }

  const Operation& operation_;
  JobStep step_;
  std::map<std::string, Entry> entries_;
  std::set<std::string> refused_;
  std::vector<Problem> problems_;
};

// The name of the step's operation, or of the one meant. Empty if there is no telling.
std::string read_op(const Table& table, std::vector<Problem>& problems) {
  const Names ops = ops_with("op");
  const Entry* op = table.find("op");
  const std::string choice = fmt::format("one of {}", fmt::join(ops, ", "));
  if (op == nullptr) {
    problems.push_back({table.line, "the step needs op = " + choice});
    return "";
  }
  std::string name = op->kind == Kind::single ? op->items.front() : "";
  if (contains(ops, name)) return name;
  Problem problem = op->must_be(choice);
  problem.message += name == "sum" || name == "min" || name == "max"
                         ? "; reduce takes that under stats, and scan under scan-op"
                         : suggestion(name, ops);
  problems.push_back(problem);
  return nearest_name(name, ops);
}

void report_unknown_keys(const Table& table, std::vector<Problem>& problems) {
  const Names keys = all_keys();
  for (const Entry& entry : table.entries) {
    if (contains(keys, entry.key)) continue;
    problems.push_back(
        {entry.line, fmt::format("no command has the key '{}'{}", entry.key, suggestion(entry.key, keys))});
  }
}

JobStep read_unknown_step(const Table& table, std::vector<Problem>& problems) {
  report_unknown_keys(table, problems);
  JobStep step{.line = table.line};
  if (const Entry* output = table.find("output"); output != nullptr && output->kind == Kind::single) {
    step.step.output = output->items.front();
    step.lines["output"] = output->line;
  }
  return step;
}

// Once only some operations had these keys. A default that such a step of the job takes was not meant for the others,
// to which it means something else.
bool is_meant_for(const Entry& entry, const std::string& op, const Names& ops_of_job) {
  const bool is_old_axis =
      entry.key == "axis" && entry.kind == Kind::single && contains({"all", "0", "1"}, entry.items.front());
  const Names first_takers =
      is_old_axis ? Names{"reduce", "scan"} : (entry.key == "weights" ? Names{"kmeans"} : Names{});
  return contains(first_takers, op) || std::ranges::find_first_of(ops_of_job, first_takers) == ops_of_job.end();
}

JobStep read_step(const Table& table, const Table& defaults, const Names& ops_of_job, const Given& overrides,
                  std::vector<Problem>& problems) {
  const std::size_t earlier = problems.size();
  const auto read_known = [&](const Operation& operation) {
    // Operands with a key of their own, such as generate's distribution, never come from the default `input`.
    const std::string& own_key = operation.operands.key;
    const bool has_own_key = own_key != "input";
    if (has_own_key && table.find("input") != nullptr && table.find(own_key) != nullptr)
      problems.push_back(
          {table.find("input")->line, fmt::format("{} takes {} or input, not both", operation.name, own_key)});
    StepReader reader(operation, table.line);
    const Names keys = keys_of(operation);
    for (const Entry& entry : defaults.entries) {
      if (!is_meant_for(entry, operation.name, ops_of_job)) continue;
      if (contains(keys, entry.key) && !(has_own_key && entry.key == "input")) reader.take(entry);
    }
    for (const Entry& entry : table.entries) reader.take_own(entry);
    return reader.finish(overrides, problems);
  };
  const std::string op = read_op(table, problems);
  JobStep step = op.empty() ? read_unknown_step(table, problems) : read_known(operation_named(op));
  step.is_sound = problems.size() == earlier;
  return step;
}

// Even a default that no step uses must suit some operation.
void check_defaults(const Table& defaults, std::vector<Problem>& problems) {
  report_unknown_keys(defaults, problems);
  for (const Entry& entry : defaults.entries) {
    if (entry.key == "op") problems.push_back({entry.line, "op cannot be a default; each step names its own"});
    const Names ops = ops_with(entry.key);
    if (ops.empty() || entry.key == "input" || std::ranges::count(problems, entry.line, &Problem::line) > 0) continue;
    StepReader reader(operation_named(ops.front()), 0);
    reader.take(entry);
    std::vector<Problem> found;
    reader.finish({}, found);
    std::ranges::copy_if(found, std::back_inserter(problems),
                         [&](const Problem& each) { return each.line == entry.line; });
  }
}

}  // namespace

void read_steps(const std::vector<Table>& steps, const Table& defaults, const Given& overrides, Job& job) {
  Names ops;
  for (const Table& table : steps) {
    const Entry* op = table.find("op");
    if (op != nullptr && op->kind == Kind::single && !contains(ops, op->items.front()))
      ops.push_back(op->items.front());
  }
  for (const Table& table : steps) job.steps.push_back(read_step(table, defaults, ops, overrides, job.problems));
  check_defaults(defaults, job.problems);
}

}  // namespace shardrun::job
