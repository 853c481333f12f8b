// Tells from an existing output's attributes whether this step wrote it, and whether it is up to date.
#pragma once

#include "job/job.hpp"
#include "ops/common/task.hpp"

namespace shardrun::job {

enum class Found : std::uint8_t { nothing, up_to_date, outdated, foreign };

// The attributes by which a step recognises its own output in a later run.
Attributes signature_of(const Job& job, const Step& step, const std::string& recipe);

// What is under the output's name. Throws if that is the step's own, from when --axis meant something else. A
// collective call.
Found look_at_output(World& world, const Job& job, const Task& task);

// Throws unless the step may write its output, and says whether that replaces a file.
bool require_ownership(const Step& step, Found found);

}  // namespace shardrun::job
