#include "report/result.hpp"

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/json.hpp"
#include "formats/format.hpp"
#include "formats/hdf5/format_version.hpp"

namespace shardrun::report {
namespace {

// A file in another format, such as Parquet, has none, and is then refused as no result.
Attributes attributes_if_hdf5(const std::string& file) {
  try {
    return read_attributes(file);
  } catch (const Error&) {
    open_container(file);  // throws if it is in no format
    return {};
  }
}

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
    : file_(std::move(file)), cache_(cache), attributes_(attributes_if_hdf5(file_)) {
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

std::vector<Index> Result::axes() const {
  return attributes_.contains("axes") || option("axis") != "0" ? integers("axes") : std::vector<Index>{0};
}

Cells Result::names_of_axes(std::size_t count) const {
  Cells names;
  for (std::size_t axis = 0; axis < count; ++axis)
    names.push_back(count > 2 ? fmt::format("axis {}", axis) : name_of_line(axis == 0 ? "row" : "column"));
  return names;
}

Cells Result::names_of_kept_axes(std::size_t count) const {
  const auto reduced = axes();
  const std::size_t keys = std::min<std::size_t>(count, option("by").empty() ? 0 : 1);
  const Cells all = names_of_axes(count - keys + reduced.size());
  Cells names(keys, "group");
  for (Index axis = 0; axis < std::ssize(all); ++axis) {
    if (std::ranges::count(reduced, axis) == 0) names.push_back(all[axis]);
  }
  require(names.size() == count, "its attribute axes does not fit its data sets");
  return names;
}

bool Result::has(const std::string& dataset) const {
  return std::ranges::count(list_datasets(file_), "/" + dataset, &Listed::path) > 0;
}

void Result::require(bool holds, std::string_view what) const {
  if (!holds) throw bad_input("{} is damaged: {}", file_, what);
}

}  // namespace shardrun::report
