#include "ops/common/execute.hpp"

#include "cli/doctor.hpp"
#include "cli/report.hpp"
#include "ops/common/task.hpp"
#include "ops/info/info.hpp"

namespace shardrun {

std::string execute(const Step& step, World& world, double began) {
  if (step.command == "info") return describe_files(step);
  if (step.command == "doctor") return diagnose(step, world);
  if (step.command == "report") return write_report(step, world);
  Machine machine(world);
  Task task(step, machine);
  task.prepare();
  task.begin(step.force);
  saving_on_stop(world, std::array{&task}, [&] {
    task.compute();
    task.verify();
  });
  const Json report = task.finish(began);
  return step.json ? text_of(report) + "\n" : summary_of(step, report);
}

}  // namespace shardrun
