#include "cli/process/launch.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "cli/process/process_status.hpp"
#include "comm/mpi_library.hpp"

namespace shardrun {
namespace {

bool is_set(const char* name) { return std::getenv(name) != nullptr; }

// Of the first variable that is set, or zero.
int number_in(std::initializer_list<const char*> names) {
  const auto* const name = std::ranges::find_if(names, is_set);
  return name == names.end() ? 0 : static_cast<int>(std::strtol(std::getenv(*name), nullptr, 10));
}

// Open MPI's, MPICH's or Cray's. Inside an allocation, Slurm's variables then describe its daemons or its shell.
bool is_under_mpirun() {
  return is_set("OMPI_COMM_WORLD_SIZE") || is_set("MPI_LOCALNRANKS") ||
         (is_set("PALS_RANKID") && !is_set("SLURM_STEP_NUM_TASKS"));
}

// A command that is typed into `srun --pty bash` inherits the variables of that task, but is no task itself.
bool is_typed_into_task() {
  const pid_t task = number_in({"SLURM_TASK_PID"});
  if (!is_set("SLURM_PTY_PORT") || task == getpid() || is_under_mpirun()) return false;
  // An srun that was typed there passes SLURM_PTY_PORT on to its own tasks, which may be scripts around this program.
  const ProcessStatus status = status_of(task);
  return status.has_terminal || status_of(status.parent).name != "slurmstepd";
}

// A batch script has no step.
bool is_task_of_srun() { return is_set("SLURM_STEP_NUM_TASKS") && !is_under_mpirun(); }

// Zero if the launcher does not say.
int launched_ranks() {
  if (!is_launched()) return 0;
  return is_task_of_srun() ? number_in({"SLURM_STEP_NUM_TASKS"}) : number_in({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"});
}

}  // namespace

bool has_rank_environment() {
  return is_under_mpirun() ||
         std::ranges::any_of(std::array{"PMIX_RANK", "PMI_RANK", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}, is_set);
}

bool is_launched() { return has_rank_environment() && !is_typed_into_task(); }

bool needs_mpi() {
  // The parts of a heterogeneous step each count only their own tasks.
  if (!is_launched() || (launched_ranks() == 1 && !(is_task_of_srun() && is_set("SLURM_HET_SIZE")))) return false;
  return !is_task_of_srun() || is_set("PMIX_RANK") || starts_under_srun_without_pmix();
}

Error UnjoinedTasks::refusal() const {
  if (are_of_srun) {
    return bad_input(
        "srun started {} tasks that are not joined by MPI; use mpirun, or the srun --mpi that {} speaks "
        "(--mpi=pmix for Open MPI, --mpi=pmi2 for MPICH)",
        count, mpi_version());
  }
  return bad_input("the launcher started {} tasks that are not joined by MPI; use the mpirun that belongs to {}", count,
                   mpi_version());
}

std::optional<UnjoinedTasks> unjoined_tasks(int world_size) {
  if (launched_ranks() <= world_size) return {};
  const int rank = is_task_of_srun() ? number_in({"SLURM_PROCID"}) : number_in({"OMPI_COMM_WORLD_RANK", "PMI_RANK"});
  return UnjoinedTasks{.count = launched_ranks(), .is_first = rank == 0, .are_of_srun = is_task_of_srun()};
}

}  // namespace shardrun
