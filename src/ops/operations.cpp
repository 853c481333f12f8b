#include "ops/operations.hpp"

#include "ops/common/expression/options.hpp"
#include "ops/common/suggest.hpp"

namespace shardrun {

// Each is defined in ops/NAME/NAME.cpp.
// NOLINTBEGIN(readability-redundant-declaration): a unity build may have seen the definitions
Operation reduce_operation();
Operation histogram_operation();
Operation scan_operation();
Operation sos_operation();
Operation add_operation();
Operation map_operation();
Operation kmeans_operation();
Operation predict_operation();
Operation generate_operation();
Operation import_operation();
// NOLINTEND(readability-redundant-declaration)

const std::vector<Operation>& operations() {
  static const std::vector all{reduce_operation(),   histogram_operation(), scan_operation(),   sos_operation(),
                               add_operation(),      map_operation(),       kmeans_operation(), predict_operation(),
                               generate_operation(), import_operation()};
  return all;
}

const Operation* find_operation(std::string_view name) {
  const auto found = std::ranges::find(operations(), name, &Operation::name);
  return found == operations().end() ? nullptr : &*found;
}

const Operation& operation_named(std::string_view name) {
  if (const Operation* operation = find_operation(name)) return *operation;
  std::vector<std::string> names;
  std::ranges::transform(operations(), std::back_inserter(names), &Operation::name);
  throw bad_input("there is no operation '{}'{}", name,
                  suggestion(name, names, fmt::format("; there are {}", fmt::join(names, ", "))));
}

Step make_step(const Operation& operation, const std::vector<std::string>& inputs, Given options) {
  gather_bindings(options);
  for (const auto& [name, value] : Given(options)) {
    const Option* option = operation.find(name);
    if (option == nullptr) throw bad_input("unrecognised option '--{}'{}", name, operation.suggest_option("--" + name));
    if (!option->is_flag() || value.empty() || value == "true") continue;
    if (value != "false") throw bad_input("{}", BadValue("true or false").message("--" + name, value));
    options.erase(name);
  }
  StepCheck check = check_step(operation, &operation, inputs, options, Origin::library);
  if (!check.mistakes.empty()) throw bad_input("{}", check.mistakes.front().message);
  return std::move(check.step);
}

}  // namespace shardrun
