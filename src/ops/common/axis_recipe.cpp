#include "ops/common/axis_recipe.hpp"

#include "ops/common/operation.hpp"

namespace shardrun {

std::string axis_identity(const Step& step, const AxisSet& axes) {
  const std::vector<Index> numbers = numbers_of(axes);
  const bool is_all = numbers.size() == axes.size();
  const bool is_all_but_first = axes.empty() || (numbers.size() + 1 == axes.size() && !axes.front());
  const Option* option = step.operation->find("axis");
  if (option != nullptr && option->fallback == all_but_first_axis) {
    if (is_all_but_first) return "";
  } else if (is_all) {
    // The one axis of a vector has always had a recipe apart from `all`, and so have a scalar's 0 and 1.
    const auto typed = step.recorded.find("axis");
    if (axes.size() > 1 || typed == step.recorded.end() || typed->second == "all") return "";
    return axes.empty() && typed->second != "0" ? "1" : "0";
  }
  if (is_all_but_first) return "1";
  return numbers == std::vector<Index>{0} ? "0" : fmt::format("[{}]", fmt::join(numbers, ","));
}

bool is_second_of_many(const Step& step, const AxisSet& axes) {
  return (step.command == "reduce" || step.command == "scan") && axes.size() > 2 &&
         numbers_of(axes) == std::vector<Index>{1};
}

Error begun_with_former_axis(const std::filesystem::path& checkpoint) {
  return bad_input(
      "the checkpoint {} was begun along all the axes after the first, and --axis 1 now means the second axis alone. "
      "To continue, --axis 1 becomes --axis 1: (in a job file, axis = \"1:\"). To start along the second axis, delete "
      "the checkpoint",
      checkpoint.string());
}

void refuse_former_output(const Step& step, const AxisSet& axes, const Attributes& attributes) {
  if (attributes.contains("axes") || axes.size() < 3) return;
  const Json options = Json::parse(attribute_or_empty<std::string>(attributes, "options"), nullptr, false);
  const Json former = options.is_object() ? options.value("axis", Json()) : Json();
  if (former == "1" && is_second_of_many(step, axes)) {
    throw bad_input(
        "{} was finished when --axis 1 meant all the axes after the first, and it now means the second axis alone. To "
        "keep the result, --axis 1 becomes --axis 1: (axis = \"1:\"). To compute along the second axis, delete it",
        step.output);
  }
  if (former == "0" && step.command == "reduce" && numbers_of(axes) == std::vector<Index>{0}) {
    throw bad_input(
        "{} was finished when --axis 0 gave a flat list, and --axis 0 now keeps the shape of the other axes. Move or "
        "delete it to compute it again, with columns = \"0:\" if the flat list is still wanted",
        step.output);
  }
}

}  // namespace shardrun
