#include "report/result.hpp"

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/json.hpp"
#include "formats/format.hpp"
#include "formats/hdf5/format_version.hpp"

namespace shardrun::report {
namespace {

Facts facts_of(const Result& result, const std::string& attribute) {
  const Json object = Json::parse(result.text(attribute), nullptr, false);
  result.require(object.is_object(), fmt::format("its attribute {} is no JSON object", attribute));
  Facts facts;
  for (const auto& [name, value] : object.items()) {
    if (value.is_primitive()) {
      facts.emplace_back(name, plain_text(value));
    } else if (name == "shape" && std::ranges::all_of(value, &Json::is_number_integer)) {
      facts.emplace_back(name, value.empty() ? "scalar" : fmt::to_string(fmt::join(value.get<Shape>(), " × ")));
    }
  }
  return facts;
}

}  // namespace

Result::Result(std::string file, ChunkCache& cache)
    : file_(std::move(file)), cache_(cache), attributes_(read_attributes(file_)) {
  const auto version = attribute_or_empty<Index>(attributes_, "format_version");
  if (version < 1 || text("program_version").empty() || command().empty())
    throw bad_input("{} is not a result of shardrun; report takes the files that other commands write with -o", file_);
  if (version > format_version) {
    throw bad_input("{} has format version {}, but this shardrun reads only up to {}; use a later release", file_,
                    version, format_version);
  }
  options_ = facts_of(*this, "options");
}

Facts Result::values() const { return facts_of(*this, "result"); }

std::string Result::option(const std::string& name) const {
  const auto found = std::ranges::find(options_, name, &Facts::value_type::first);
  return found == options_.end() ? "" : found->second;
}

bool Result::has(const std::string& dataset) const {
  return std::ranges::count(list_datasets(file_), "/" + dataset, &Listed::path) > 0;
}

void Result::require(bool holds, std::string_view what) const {
  if (!holds) throw bad_input("{} is damaged: {}", file_, what);
}

}  // namespace shardrun::report
