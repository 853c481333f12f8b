#include "job/file/slurm_request.hpp"

#include <fmt/ranges.h>

#include <regex>

#include "ops/common/suggest.hpp"
#include "ops/common/values.hpp"

namespace shardrun::job {
namespace {

using Kind = Entry::Kind;

constexpr Index usual_lead_seconds = 120;

// shardrun's keys, then sbatch's. The list serves only to catch typos: other keys go to sbatch as they are.
const std::vector<std::string> known_keys = split(
    "launcher mpi modules setup signal-lead max-requeues "
    "account acctg-freq array batch bb bbf begin chdir cluster-constraint clusters comment constraint container "
    "container-id contiguous core-spec cores-per-socket cpu-freq cpus-per-gpu cpus-per-task deadline delay-boot "
    "dependency distribution error exclude exclusive export export-file extra extra-node-info get-user-env gid "
    "gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres gres-flags hint hold ignore-pbs input "
    "job-name kill-on-invalid-dep licenses mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mincpus "
    "network nice no-kill no-requeue nodefile nodelist nodes ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node "
    "ntasks-per-socket open-mode output overcommit oversubscribe partition power prefer priority profile propagate qos "
    "reboot requeue reservation segment signal sockets-per-node spread-job switches thread-spec threads-per-core time "
    "time-min tmp tres-bind tres-per-task uid use-min-nodes verbose wait wait-all-nodes wckey",
    ' ');

const std::map<std::string, std::string_view> refused_keys{
    {"array", "every task would write the same outputs; use slurm/array.sbatch"},
    {"wrap", "the steps are what runs"},
    {"quiet", "it hides the job id"},
    {"test-only", "it submits nothing; use submit --print"},
    {"memory", "a node's memory is mem, and a rank's limit belongs under [defaults]"}};

// Zero for no limit.
Index seconds_of(const std::string& limit) {
  static const std::regex form(R"((?:(\d{1,6})-)?(\d{1,9})(?::(\d{1,9}))?(?::(\d{1,9}))?)");
  static const std::regex endless("infinite|unlimited|-1", std::regex::icase);
  if (std::regex_match(limit, endless)) return 0;
  std::smatch parts;
  if (!std::regex_match(limit, parts, form)) throw BadValue("minutes, HH:MM:SS or DAYS-HH:MM:SS");
  const auto part = [&](int i) { return parts[i].matched ? std::stoll(parts[i]) : 0; };
  const bool has_hours = parts[1].matched || parts[4].matched;
  const Index seconds = has_hours ? ((part(1) * 24 + part(2)) * 60 + part(3)) * 60 + part(4) : part(2) * 60 + part(3);
  return ceil_div(seconds, Index{60}) * 60;  // as Slurm rounds
}

const std::string& single_value(const Entry& entry, const char* expected) {
  return entry.kind == Kind::single ? entry.items.front() : throw BadValue(expected);
}

const std::vector<std::string>& texts(const Entry& entry) {
  if (entry.kind != Kind::single && entry.kind != Kind::list) throw BadValue("text, or a list of texts");
  return entry.items;
}

class SlurmRequestReader {
 public:
  void take(const Entry& entry) {
    const std::string& key = entry.key;
    try {
      if (key == "launcher") {
        batch_.launcher = parse_choice<Launcher>(single_value(entry, "srun or mpirun"), {"srun", "mpirun"});
      } else if (key == "mpi") {
        static const std::regex plugin(R"(\w+)");
        constexpr const char* expected = "a type that srun --mpi=list shows";
        batch_.mpi = single_value(entry, expected);
        if (!std::regex_match(batch_.mpi, plugin)) throw BadValue(expected);
        mpi_line_ = entry.line;
      } else if (key == "modules") {
        for (const std::string& names : texts(entry))
          std::ranges::copy(split(names, ' '), std::back_inserter(batch_.modules));
        std::erase(batch_.modules, "");
      } else if (key == "setup") {
        batch_.setup = texts(entry);
      } else if (key == "max-requeues") {
        batch_.max_requeues = parse_count(single_value(entry, "a number"), 0, 1'000'000);
      } else if (key == "signal-lead") {
        lead_ = parse_count(single_value(entry, "a number of seconds"), 1, 65535);
        lead_line_ = entry.line;
      } else if (is_for_sbatch(entry)) {
        take_option(entry);
      }
    } catch (const BadValue& expected) {
      batch_.problems.push_back(entry.must_be(expected.what()));
    }
  }

  SlurmRequest finish() {
    SbatchOptions& options = batch_.options;
    if (lead_ > 0 && options.contains("signal")) complain(lead_line_, "give signal-lead or signal, not both");
    if (mpi_line_ > 0 && batch_.launcher != Launcher::srun) complain(mpi_line_, "mpi is for the launcher srun");
    if (lead_ >= limit_)
      complain(lead_line_, fmt::format("signal-lead must be less than the time limit, {} seconds", limit_));
    // Not every Open MPI passes USR1 on.
    options.emplace("signal", fmt::format("{}@{}", batch_.launcher == Launcher::mpirun ? "USR2" : "USR1",
                                          lead_ > 0 ? lead_ : std::min(usual_lead_seconds, limit_ / 4)));
    options.emplace("open-mode", "append");
    if (options.contains("no-requeue")) {
      batch_.max_requeues = 0;
    } else {
      options.emplace("requeue", std::nullopt);
    }
    choose_tasks(options);
    leave_gpus_unbound(options);
    batch_.layout = layout_of(options);
    return batch_;
  }

 private:
  void complain(int line, const std::string& message) { batch_.problems.push_back({line, message}); }

  bool is_for_sbatch(const Entry& entry) {
    static const std::regex long_option("[a-z][a-z0-9_-]+");  // a site's plug-ins may have underscores
    const std::string& key = entry.key;
    if (std::ranges::count(known_keys, key) > 0 && !refused_keys.contains(key)) return true;
    const std::string guess = suggestion(key, known_keys);
    if (refused_keys.contains(key)) {
      complain(entry.line, fmt::format("[slurm] cannot have {}: {}", key, refused_keys.at(key)));
    } else if (!guess.empty() || !std::regex_match(key, long_option)) {
      complain(entry.line, fmt::format("[slurm] has no key '{}'{}", key,
                                       guess.empty() ? "; its keys are sbatch's long options" : guess));
    } else {
      return true;
    }
    return false;
  }

  void take_option(const Entry& entry) {
    if (entry.kind == Kind::unusable) throw BadValue("text, a number, a list, true or false");
    if (entry.kind == Kind::boolean) {
      if (!entry.is_false()) batch_.options[entry.key] = std::nullopt;
      if (entry.is_false() && entry.key == "requeue") batch_.options["no-requeue"] = std::nullopt;
      return;
    }
    const std::string value = fmt::to_string(fmt::join(entry.items, ","));
    if (value.find_first_of("\n\r") != std::string::npos)
      return complain(entry.line, fmt::format("{} has a line break, which sbatch cannot take", entry.key));
    if (entry.key == "time" || entry.key == "time-min") {
      if (const Index seconds = seconds_of(value); seconds > 0) limit_ = std::min(limit_, seconds);
    }
    if (entry.key == "ntasks" || entry.key == "ntasks-per-node" || entry.key == "cpus-per-task") parse_count(value, 1);
    batch_.options[entry.key] = value;
  }

  SlurmRequest batch_;
  Index limit_ = no_index;
  Index lead_ = 0;
  int lead_line_ = 0;
  int mpi_line_ = 0;
};

}  // namespace

SlurmRequest read_batch(const Table& slurm) {
  SlurmRequestReader reader;
  for (const Entry& entry : slurm.entries) reader.take(entry);
  SlurmRequest batch = reader.finish();
  if (slurm.entries.empty()) batch.layout = {};
  return batch;
}

}  // namespace shardrun::job
