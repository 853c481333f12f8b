#include "job/file/layout.hpp"

#include <algorithm>
#include <charconv>

#include "ops/common/values.hpp"

namespace shardrun::job {
namespace {

std::string value_of(const SbatchOptions& options, const std::string& name) {
  const auto found = options.find(name);
  return found == options.end() ? "" : found->second.value_or("");
}

// Of a range such as 2-4, the least. Zero if there is no number.
Index leading_number(const std::string& text) {
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return std::max(number, 0);
}

Index count(const SbatchOptions& options, const std::string& name) { return leading_number(value_of(options, name)); }

// [TYPE:]COUNT,... A type alone, which may start with a digit, stands for one.
Index gpus_in(const std::string& list) {
  Index gpus = 0;
  for (const std::string& part : split(list, ',')) {
    const std::string last = part.substr(part.rfind(':') + 1);
    gpus += last.find_first_not_of("0123456789") == std::string::npos ? leading_number(last) : 1;
  }
  return gpus;
}

Index gpus(const SbatchOptions& options, const std::string& name) { return gpus_in(value_of(options, name)); }

Index gpus_a_node(const SbatchOptions& options) {
  Index in_gres = 0;
  for (const std::string& part : split(value_of(options, "gres"), ',')) {
    if (part == "gpu" || part.starts_with("gpu:")) in_gres += gpus_in(part);
  }
  const Index by_socket = gpus(options, "gpus-per-socket") * count(options, "sockets-per-node");
  return std::max({in_gres, by_socket, gpus(options, "gpus-per-node")});
}

// Slurm's units are powers of 1024, and its default is M. It is for sbatch to refuse what is no size.
Index bytes(const SbatchOptions& options, const std::string& name) {
  const std::string text = value_of(options, name);
  const std::size_t unit = text.find_first_not_of("0123456789");
  const std::size_t power = unit == std::string::npos ? 2 : std::string_view("KkMmGgTt").find(text[unit]);
  if (power == std::string_view::npos) return 0;
  const std::size_t shift = 10 * (power / 2 + 1);
  return std::min(leading_number(text), Index{1} << (60 - shift)) << shift;
}

}  // namespace

void choose_tasks(SbatchOptions& options) {
  if (options.contains("ntasks") || options.contains("ntasks-per-node") || options.contains("ntasks-per-gpu")) return;
  const auto add = [&](const char* name, Index value) {
    options.emplace(name, std::to_string(std::max<Index>(value, 1)));
  };
  const Index nodes = count(options, "nodes");
  const Index in_all = gpus(options, "gpus");
  const Index a_task = gpus(options, "gpus-per-task");
  const Index a_node = gpus_a_node(options);
  if (in_all > 0 && a_node == 0 && a_task == 0) {
    // Slurm would otherwise spread tasks and GPUs over the nodes each in its own way.
    const bool is_even = value_of(options, "nodes") == std::to_string(nodes) && nodes > 0 && in_all % nodes == 0;
    add(is_even ? "ntasks-per-node" : "ntasks", is_even ? in_all / nodes : in_all);
    add(is_even ? "gpus-per-node" : "gpus-per-task", is_even ? in_all / nodes : 1);
  } else if (a_node == 0 && a_task > 0) {
    add("ntasks", in_all > 0 ? in_all / a_task : nodes);
  } else {
    add("ntasks-per-node", a_node / std::max<Index>(a_task, 1));
  }
}

void leave_gpus_unbound(SbatchOptions& options) {
  const bool is_bound = options.contains("gpus-per-task") || options.contains("ntasks-per-gpu") ||
                        value_of(options, "tres-per-task").find("gpu") != std::string::npos;
  if (is_bound && !options.contains("tres-bind")) options.emplace("gpu-bind", "none");
}

Layout layout_of(const SbatchOptions& options) {
  const Index a_node = gpus_a_node(options);
  const Index nodes = std::max({Index{1}, count(options, "nodes"), a_node > 0 ? gpus(options, "gpus") / a_node : 0});
  const Index all_gpus = std::max(gpus(options, "gpus"), nodes * a_node);
  Index ranks = count(options, "ntasks");
  if (ranks == 0)
    ranks = std::max(nodes * count(options, "ntasks-per-node"), all_gpus * count(options, "ntasks-per-gpu"));
  if (ranks == 0) return {};

  const Index ranks_a_node = std::max(count(options, "ntasks-per-node"), ceil_div(ranks, nodes));
  const double gpus_a_rank = std::max<double>(gpus(options, "gpus-per-task"), static_cast<double>(all_gpus) / ranks);
  const double cpus_a_rank =
      std::max<double>({1, 1.0 * count(options, "cpus-per-task"), count(options, "cpus-per-gpu") * gpus_a_rank});
  const double memory =
      std::max({1.0 * bytes(options, "mem") / ranks_a_node, bytes(options, "mem-per-cpu") * cpus_a_rank,
                bytes(options, "mem-per-gpu") * gpus_a_rank});
  return {ranks, static_cast<Index>(std::min(memory, 0x1p60))};
}

}  // namespace shardrun::job
