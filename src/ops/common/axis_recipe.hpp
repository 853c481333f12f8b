// How --axis enters a recipe, and what becomes of work that an earlier release did when it meant something else.
//
// That release saw every input as a table. On three axes or more its axis 1 was today's 1:, and a reduction along axis
// 0 gave a flat list. The recipes of those two are still spelt as it spelt them, so that its checkpoints continue.
#pragma once

#include "ops/common/axes.hpp"

namespace shardrun {

// One spelling for all the ways to name these axes. It is empty for the operation's default.
std::string axis_identity(const Step& step, const AxisSet& axes);

// Whether the earlier release would have taken the number of these axes for all but the first.
bool is_second_of_many(const Step& step, const AxisSet& axes);
Error begun_with_former_axis(const std::filesystem::path& checkpoint);

// Throws if the step's existing output, which has these attributes, was finished under the earlier meaning.
void refuse_former_output(const Step& step, const AxisSet& axes, const Attributes& attributes);

}  // namespace shardrun
