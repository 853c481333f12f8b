// What the library says of itself.
#include "api/errors.hpp"
#include "ops/operations.hpp"
#include "shardrun/session.hpp"

namespace shardrun {
namespace {

const char* kind_name(ValueKind kind) {
  switch (kind) {
    case ValueKind::flag: return "flag";
    case ValueKind::boolean: return "boolean";
    case ValueKind::choice: return "choice";
    case ValueKind::type: return "type";
    case ValueKind::number: return "number";
    case ValueKind::list: return "list";
    case ValueKind::range: return "range";
    case ValueKind::input: return "input";
    case ValueKind::bindings: return "bindings";
    default: return "text";
  }
}

}  // namespace

std::string_view version() { return SHARDRUN_VERSION; }

std::vector<std::string> operation_names() {
  std::vector<std::string> names(operations().size());
  std::ranges::transform(operations(), names.begin(), &Operation::name);
  return names;
}

OperationDescription describe_operation(std::string_view name) {
  const Operation& operation = *as_callers_error([&] { return &operation_named(name); });
  OperationDescription description{.summary = operation.summary};
  for (const Option& option : operation.options) {
    description.options.push_back({.name = option.name,
                                   .kind = kind_name(option.form.kind),
                                   .value_name = option.form.name,
                                   .help = option.help,
                                   .fallback = option.fallback,
                                   // A caller needs no output file.
                                   .is_required = option.is_required && option.shapes_result});
  }
  return description;
}

}  // namespace shardrun
