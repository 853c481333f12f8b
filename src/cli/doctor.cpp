#include "cli/doctor.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include "cli/doctor_text.hpp"
#include "cli/versions.hpp"
#include "comm/collectives.hpp"
#include "comm/placement.hpp"
#include "engine/host.hpp"
#include "engine/stopwatch.hpp"

namespace shardrun {
namespace {

// As nvidia-smi writes it.
std::string uuid_of(const GpuId& id) {
  const auto hex = [&](std::size_t first, std::size_t count) {
    return fmt::format("{:02x}", fmt::join(std::span(reinterpret_cast<const std::uint8_t*>(&id[first]), count), ""));
  };
  return fmt::format("GPU-{}-{}-{}-{}-{}", hex(0, 4), hex(4, 2), hex(6, 2), hex(8, 2), hex(10, 6));
}

Json describe_rank(World& world, const Placement& placement) {
  Json rank{{"cores", usable_cores(world)},
            {"host_cores", sysconf(_SC_NPROCESSORS_ONLN)},
            {"memory", usable_memory(static_cast<int>(world.neighbours().size()))},
            {"gpu", placement.gpu},
            {"gpus", Json::array()}};
  std::string why_none;
  for (int gpu = 0, count = count_gpus(why_none); gpu < count; ++gpu) {
    const GpuModel model = gpu_model(gpu);
    rank["gpus"].push_back({{"name", model.name}, {"uuid", uuid_of(gpu_id(gpu))}, {"memory", model.bytes}});
  }
  return rank;
}

void add_rank(Json& host, int number, const Json& rank) {
  host["ranks"].push_back(number);
  host["cores"] = rank["host_cores"];
  host["cores_per_rank"] = std::min<Index>(host.value("cores_per_rank", no_index), rank["cores"]);
  host["memory_per_rank"] = std::min<Index>(host.value("memory_per_rank", no_index), rank["memory"]);
  Json& gpus = host.emplace("gpus", Json::array()).first.value();
  for (int device = 0; const Json& seen : rank["gpus"]) {
    auto gpu = std::find_if(gpus.begin(), gpus.end(), [&](const Json& known) { return known["uuid"] == seen["uuid"]; });
    if (gpu == gpus.end()) gpu = gpus.insert(gpu, seen);
    gpu->emplace("ranks", Json::array());
    if (rank["gpu"] == device++) (*gpu)["ranks"].push_back(number);
  }
}

Json describe_hosts(World& world, const Placement& placement) {
  const auto ranks = world.gather_texts(text_of(describe_rank(world, placement)));
  Json hosts = Json::array();
  std::map<std::string, std::size_t> places;
  for (int rank = 0; world.is_root() && rank < world.size(); ++rank) {
    const auto [place, is_new] = places.emplace(world.host(rank), hosts.size());
    if (is_new) hosts.push_back({{"name", world.host(rank)}});
    add_rank(hosts[place->second], rank, Json::parse(ranks[rank]));
  }
  return hosts;
}

// The median of a few rounds, each of which is checked.
Json time_all_reduce(World& world, Collectives& collectives, Backend& backend, Index count) {
  const Index ranks = world.size();
  std::vector<std::int64_t> words(count);
  const Buffer buffer = backend.allocate(8 * count);
  std::array<double, 7> seconds{};
  for (double& round : seconds) {
    for (Index i = 0; i < count; ++i) words[i] = (i + 1) * (world.rank() + 1);
    backend.copy(buffer.data(), words.data(), 8 * count);
    backend.wait();
    world.agree();
    const double began = now();
    collectives.combine(backend, buffer.data<std::int64_t>(), buffer.data<std::int64_t>(), count, Combine::sum);
    backend.wait();
    round = now() - began;
    backend.copy(words.data(), buffer.data(), 8 * count);
    backend.wait();
    for (Index i = 0; i < count; ++i) {
      if (words[i] != (i + 1) * (ranks * (ranks + 1) / 2))
        throw failure("an all-reduce through {} gave a wrong sum in word {} of {}", collectives.name(), i, count);
    }
  }
  std::ranges::sort(seconds);
  return {{"bytes", 8 * count}, {"seconds", seconds[seconds.size() / 2]}};
}

std::vector<std::string> advise(const Json& hosts, const Placement& placement, const Settings& settings) {
  const auto first_host = [&](const auto& is_poor) {
    const auto host = std::find_if(hosts.begin(), hosts.end(), is_poor);
    return host == hosts.end() ? "" : host->value("name", "");
  };
  const auto first_with_gpu = [&](const auto& is_poor_number_of_ranks) {
    return first_host([&](const Json& host) {
      return std::any_of(host["gpus"].begin(), host["gpus"].end(),
                         [&](const Json& gpu) { return is_poor_number_of_ranks(gpu["ranks"].size()); });
    });
  };
  std::vector<std::string> advice;
  const auto add = [&](const std::string& host, std::string_view text) {
    if (!host.empty()) advice.push_back(fmt::format("On {}, {}", host, text));
  };
  add(first_host(
          [](const Json& host) { return host["cores_per_rank"] == 1 && host["cores"] >= 2 * host["ranks"].size(); }),
      "a rank is pinned to one core, which slows its reads. Use mpirun --bind-to none, or srun --cpus-per-task.");
  add(first_host([](const Json& host) { return host["ranks"].size() > host["cores"]; }),
      "there are more ranks than cores. Start fewer.");
  if (placement.has_gpu()) {
    add(first_with_gpu([](std::size_t ranks) { return ranks == 0; }), "a GPU is idle. Start one rank a GPU.");
    add(first_with_gpu([](std::size_t ranks) { return ranks > 1; }),
        "ranks share a GPU, so they combine through MPI and not NCCL. Start one rank a GPU.");
    if (placement.all_distinct && !placement.peers_are_visible) {
      advice.emplace_back(
          "Ranks cannot see each other's GPUs, so they combine through MPI and not NCCL. Ask for GPUs by node.");
    }
  } else if (placement.lacks_working_gpu) {
    advice.emplace_back("No kernel runs on some rank's GPUs. Build for their architecture, or free them.");
  } else if (settings.device != DeviceChoice::cpu && !first_with_gpu([](std::size_t) { return true; }).empty()) {
    advice.emplace_back("Some ranks see no GPU, so all would compute on the CPU. Give every rank one.");
  }
  return advice;
}

}  // namespace

std::string diagnose(const Step& step, World& world) {
  const Settings& settings = step.settings;
  Machine machine(world);
  machine.require_device(settings);
  const Placement placement =
      settings.device == DeviceChoice::cpu ? Placement{.why_none = "--device cpu was given"} : machine.placement();
  Collectives& collectives = machine.collectives(settings, placement.has_gpu());
  const auto backend = placement.has_gpu() ? make_gpu_backend(placement.gpu) : make_cpu_backend();

  Json result{{"hosts", describe_hosts(world, placement)}, {"all_reduce", Json::array()}};
  if (!placement.has_gpu()) result["why_no_gpu"] = placement.why_none;
  if (collectives.name() != "none") {
    for (const Index count : {1, 1 << 21})
      result["all_reduce"].push_back(time_all_reduce(world, collectives, *backend, count));
  }
  if (!world.is_root()) return "";
  for (const auto& [name, number] : versions()) result["versions"][name] = number.empty() ? Json() : Json(number);
  result["advice"] = advise(result["hosts"], placement, settings);

  const Json report{{"op", "doctor"},
                    {"ranks", world.size()},
                    {"device", placement.has_gpu() ? "gpu" : "cpu"},
                    {"comm", collectives.name()},
                    {"result", result}};
  return step.json ? text_of(report) + "\n" : doctor_text(report);
}

}  // namespace shardrun
