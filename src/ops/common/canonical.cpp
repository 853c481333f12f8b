#include "ops/common/canonical.hpp"

#include <fmt/ranges.h>

#include "ops/common/values.hpp"
#include "ops/kmeans/options.hpp"

namespace shardrun::cli::canonical {
namespace {

std::string slice_text(Range slice) {
  return fmt::format("{}:{}", slice.begin, slice.end == no_index ? "" : fmt::to_string(slice.end));
}

}  // namespace

std::string as_typed(const std::string& text) { return text; }

std::string file(const std::string& /*text*/) { return "file"; }

std::string fraction(const std::string& text) {
  return fmt::format("{:.17g}", std::abs(std::strtod(text.c_str(), nullptr)));
}

std::string numbers(const std::string& text) {
  const char separator = text.find(':') == std::string::npos ? ',' : ':';
  std::vector<long double> values;
  for (const std::string& part : split(text, separator)) values.push_back(parse_number(part) + 0);  // -0 becomes 0
  return fmt::format("{:.21g}", fmt::join(values, std::string{separator}));
}

std::string value_set(const std::string& text) { return fmt::format("{:.21g}", fmt::join(parse_value_set(text), ",")); }

std::string distinct_names(const std::string& text) {
  std::vector<std::string> names;
  for (const std::string& name : split(text, ',')) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  return fmt::to_string(fmt::join(names, ","));
}

std::string rows(const std::string& text) {
  const Range slice = parse_slice(text);
  return slice.begin == 0 && slice.end == no_index ? "" : slice_text(slice);
}

std::string columns(const std::string& text) {
  std::vector<std::string> runs;
  Range run;
  for (const std::string& part : split(text, ',')) {
    const Range slice = parse_slice(part);
    if (runs.empty() || slice.begin != run.end) {
      runs.emplace_back();
      run.begin = slice.begin;
    }
    run.end = slice.end;
    runs.back() = slice_text(run);
  }
  return fmt::to_string(fmt::join(runs, ","));
}

std::string init(const std::string& text) { return seeding_named(text) == Seeding::given ? file(text) : text; }

std::string delimiter(const std::string& text) { return text == "\t" || text == "\\t" ? "tab" : text; }

std::string comment(const std::string& text) { return text.empty() ? "none" : text; }

}  // namespace shardrun::cli::canonical
