#include "ops/common/summary.hpp"

#include "core/text.hpp"
#include "ops/common/input_summary.hpp"

namespace shardrun {
namespace {

constexpr std::size_t most_listed = 12;
constexpr int name_width = 11;

std::string value_text(const Json& value) {
  if (value.is_null()) return "undefined";
  return plain_text(value);
}

std::string line(std::string_view name, const std::string& value) {
  return fmt::format("{:<{}} {}\n", name, name_width - 1, value);
}

std::string sweep_text(const Json& fits, const Json& best_k) {
  Table table{{"k", "inertia", "rmse", "score", ""}};
  for (const Json& fit : fits) {
    const auto number = [&](const char* name) {
      return fit[name].is_number() ? fmt::format("{:.6g}", fit[name].get<double>()) : value_text(fit[name]);
    };
    table.push_back(
        {value_text(fit["k"]), number("inertia"), number("rmse"), number("score"), fit["k"] == best_k ? "kept" : ""});
  }
  return aligned(table);
}

// The input's own number for a column or row of the selection.
Index selected_index(const Step& step, Index place) {
  if (step.axis == Axis::along_rows) return place + step.selection.rows.value_or(Range{}).begin;
  for (const Range run : step.selection.columns) {
    if (place < run.size()) return run.begin + place;
    place -= run.size();
  }
  return place;
}

// A line for each column or row, with all of its statistics.
std::string lines_text(const Step& step, const Json& statistics) {
  const std::size_t count = statistics.front().size();
  const std::size_t shown = step.output.empty() ? count : std::min(count, most_listed);
  Table table{{step.axis == Axis::down_columns ? "column" : "row"}};
  for (std::size_t i = 0; i < shown; ++i)
    table.push_back({std::to_string(selected_index(step, static_cast<Index>(i)))});
  for (const auto& [name, values] : statistics.items()) {
    table.front().push_back(name);
    for (std::size_t i = 0; i < shown; ++i) table[i + 1].push_back(value_text(values[i]));
  }
  return aligned(table) + (shown < count ? fmt::format("... and {} more\n", count - shown) : "");
}

std::string result_text(const Step& step, const Json& result) {
  if (!result.empty() && result.front().is_array() && !result.contains("shape")) return lines_text(step, result);
  std::string text = result.contains("sweep") ? sweep_text(result["sweep"], result["k"]) : "";
  for (const auto& [key, value] : result.items()) {
    if (key == "shape") {
      text += line(key, shape_text(value));
    } else if (!value.is_array()) {
      text += line(key, value_text(value));
    }
  }
  return text;
}

}  // namespace

std::string title_of(const Step& step) {
  return step.output.empty() ? step.command : step.command + " to " + step.output;
}

std::string summary_of(const Step& step, const Json& report) {
  std::string text = result_text(step, report["result"]);
  if (report.contains("read")) text += read_text(report["read"], fmt::format("{:<{}}", "read", name_width));
  if (step.output.empty() || report.contains("skipped")) return text;
  const int ranks = report["ranks"];
  return text +
         line("wrote", fmt::format("{} in {:.3f} s, on {}{}", step.output, report["seconds"]["total"].get<double>(),
                                   report["device"] == "gpu" ? "the GPU" : "the CPU",
                                   ranks == 1 ? "" : fmt::format(" with {} ranks", ranks)));
}

}  // namespace shardrun
