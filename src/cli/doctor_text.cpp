#include "cli/doctor_text.hpp"

#include <fmt/ranges.h>

#include "core/text.hpp"

namespace shardrun {
namespace {

std::string gibibytes(const Json& bytes) { return fmt::format("{:.1f} GiB", bytes.get<double>() / (1 << 30)); }

// Such as 0-3,8.
std::string runs_of(const std::vector<int>& ranks) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    runs.push_back(first == last ? fmt::to_string(ranks[first]) : fmt::format("{}-{}", ranks[first], ranks[last]));
  }
  return fmt::to_string(fmt::join(runs, ","));
}

std::string gpus_of(const Json& host) {
  std::map<std::string, std::vector<std::string>> users_by_model;
  for (const Json& gpu : host["gpus"]) {
    users_by_model[fmt::format("{}, {}", gpu.value("name", ""), gibibytes(gpu["memory"]))].push_back(fmt::format(
        "{}:{}", gpu.value("uuid", "").substr(4, 8), gpu["ranks"].empty() ? "idle" : runs_of(gpu["ranks"])));
  }
  std::vector<std::string> models;
  models.reserve(users_by_model.size());
  for (const auto& [model, users] : users_by_model)
    models.push_back(fmt::format("{} x {} ({})", users.size(), model, fmt::join(users, " ")));
  return models.empty() ? "none" : fmt::to_string(fmt::join(models, "; "));
}

std::string table_of(const Json& hosts) {
  Table rows{{"HOST", "RANKS", "CORES/RANK", "MEMORY/RANK", "GPUS (UUID:RANKS)"}};
  for (const Json& host : hosts) {
    rows.push_back({host.value("name", ""), runs_of(host["ranks"]), text_of(host["cores_per_rank"]),
                    gibibytes(host["memory_per_rank"]), gpus_of(host)});
  }
  return aligned(rows);
}

}  // namespace

std::string doctor_text(const Json& report) {
  const Json& result = report["result"];
  std::string text;
  const auto line = [&](std::string_view key, const Json& value) {
    text += fmt::format("{:<14}{}\n", key, plain_text(value));
  };
  for (const auto& [name, number] : result["versions"].items()) line(name, number.is_null() ? "absent" : number);
  text += fmt::format("\n{}\n", table_of(result["hosts"]));
  for (const char* key : {"ranks", "device", "comm"}) line(key, report[key]);
  if (result.contains("why_no_gpu")) line("no GPU", result["why_no_gpu"]);
  for (const Json& trial : result["all_reduce"]) {
    const double bytes = trial["bytes"];
    const double seconds = trial["seconds"];
    line("all-reduce",
         fmt::format("{} bytes in {:.1f} us ({:.3g} GB/s), checked", bytes, seconds * 1e6, bytes / seconds / 1e9));
  }
  for (const Json& advice : result["advice"]) line("advice", advice);
  return text;
}

}  // namespace shardrun
