#include "ops/info/info.hpp"

#include <fmt/ranges.h>

#include "array/catalog.hpp"
#include "core/text.hpp"
#include "formats/format.hpp"
#include "ops/common/operation.hpp"

namespace shardrun {
namespace {

// Counting the written chunks of a sparse data set takes time by its declared size.
constexpr Inspection brief_inspection{.most_listed_chunks = 0, .most_rows = Index{1} << 20};

// An axis's name, and the ends of its coordinate.
Json describe_axis(const Schema& schema, std::size_t axis, const std::string& name) {
  Json entry{{"name", name.empty() ? Json() : Json(name)}};
  const Index length = schema.shape[axis];
  const auto first = length > 0 ? schema.coordinate(axis, {0, 1}) : std::nullopt;
  const auto last = first ? schema.coordinate(axis, {length - 1, length}) : std::nullopt;
  if (!first || !last) return entry;
  const auto number = [](const Coordinate& one) {
    const long double value = one.values.front();
    const bool is_whole = !is_float(one.type) && std::abs(value) < 0x1p63L;
    return is_whole ? Json(static_cast<Index>(value)) : json_number(static_cast<double>(value));
  };
  entry.update({{"first", number(*first)}, {"last", number(*last)}, {"units", first->units}});
  return entry;
}

// A slice, or data sets that are joined: the one array that a command would read.
Json describe(const Source& source) {
  const Schema& schema = source.schema();
  const ReadNotes notes = source.notes({});
  Json axes = Json::array();
  for (const std::string& name : schema.dimension_names()) axes.push_back(describe_axis(schema, axes.size(), name));
  const auto has_mark = [](const Packing& packing) { return packing.missing().declared; };
  return {{"input", source.name()},
          {"layout", notes.datasets > 1 ? fmt::format("{} data sets joined", notes.datasets) : "one data set"},
          {"chunks", Json::array()},
          {"filters", Json::array()},
          {"shape", schema.shape},
          {"dtype", name_of(schema.value_type())},
          {"may_be_missing", std::ranges::any_of(schema.packings, has_mark)},
          {"not_applied", notes.not_applied.texts()},
          {"units", schema.units.empty() ? Json() : Json(schema.units)},
          {"axes", std::move(axes)}};
}

Json describe(const std::string& file, const Container& container, const Listed& listed) {
  Json entry{{"input", file + ":" + listed.path},
             {"layout", listed.layout},
             {"chunks", listed.chunk_shape},
             {"filters", listed.filters},
             {"fortran_order", listed.is_fortran}};
  if (!listed.type_name.empty()) entry.update({{"shape", listed.shape}, {"dtype", listed.type_name}});
  try {
    ChunkCache cache(least_memory, ".");
    const Part part = Part::of(container, listed.path, {.inspection = brief_inspection}, cache);
    entry.update({{"shape", part.shape},
                  {"dtype", name_of(part.packing.value_type())},
                  {"stored_dtype", name_of(part.stored.type)},
                  {"may_be_missing", part.packing.missing().declared},
                  {"not_applied", part.stored.conventions.not_applied},
                  {"matlab", part.is_reversed && !listed.is_fortran}});
    if (!part.stored.chunks.is_uncounted) entry["unwritten_chunks"] = part.stored.chunks.unwritten;
  } catch (const Error& error) {
    entry["error"] = error.what();
  }
  return entry;
}

bool is_within(const std::string& path, const std::string& group) {
  if (!path.starts_with(group)) return false;
  return path == group || group.ends_with('/') || path[group.size()] == '/' || path[group.size()] == '#';
}

void add_entries(Json& entries, const std::string& file, const std::string& group) {
  const auto container = open_container(file);
  for (const Listed& listed : container->list()) {
    if (is_within(listed.path, group)) entries.push_back(describe(file, *container, listed));
  }
}

std::vector<std::string> cells_of(const Json& entry) {
  const std::string type = entry.value("dtype", "");
  std::vector notes{entry["chunks"].empty() ? entry.value("layout", "") : "chunks of " + shape_text(entry["chunks"])};
  for (const Json& filter : entry["filters"]) notes.push_back(filter.get<std::string>());
  if (entry.value("stored_dtype", type) != type) notes.push_back("stored as " + entry.value("stored_dtype", type));
  if (entry.value("may_be_missing", false)) notes.emplace_back("may have missing values");
  for (const Json& scale : entry.value("not_applied", Json::array()))
    notes.push_back(plain_text(scale) + " not applied");
  if (entry.value("matlab", false)) notes.emplace_back("in MATLAB's orientation");
  if (entry.value("fortran_order", false)) notes.emplace_back("in Fortran order");
  if (const Index count = entry.value("unwritten_chunks", Index{0}); count > 0)
    notes.push_back(fmt::format("{} never written", count));
  if (const Json units = entry.value("units", Json()); units.is_string()) notes.push_back("units " + plain_text(units));
  for (const Json& axis : entry.value("axes", Json::array())) {
    if (axis["name"].is_null() || !axis.contains("first")) continue;
    const std::string units = axis["units"];
    notes.push_back(fmt::format("{} {} to {}{}{}", plain_text(axis["name"]), plain_text(axis["first"]),
                                plain_text(axis["last"]), units.empty() ? "" : " ", units));
  }
  if (entry.contains("error")) notes.push_back(entry.value("error", ""));
  std::erase(notes, "");
  return {shell_word(entry.value("input", "")), entry.contains("shape") ? shape_text(entry["shape"]) : "", type,
          printable_line(fmt::to_string(fmt::join(notes, ", ")))};
}

std::string listing_table(const Json& entries) {
  Table table{{"INPUT", "SHAPE", "TYPE", "STORAGE"}};
  for (const Json& entry : entries) table.push_back(cells_of(entry));
  return aligned(table);
}

}  // namespace

std::string describe_files(const Step& step) {
  Json entries = Json::array();
  std::string without;
  for (const std::string& operand : step.inputs) {
    ChunkCache cache(least_memory, ".");
    const NamedInput named = name_input(operand, {}, {}, cache, {});
    if (named.is_path_pattern || !named.subscript.empty()) {
      entries.push_back(
          describe(*open_files(named, {.joins_as_is = true, .inspection = brief_inspection}, {}, cache, {})));
      continue;
    }
    const InputText& text = named.text;
    for (const std::string& file : named.files) {
      const std::size_t before = entries.size();
      add_entries(entries, file, text.path);
      if (entries.size() == before)
        without +=
            fmt::format("{} has no numeric data sets{}{}\n", file, text.path.empty() ? "" : " under ", text.path);
    }
  }
  if (step.json) return text_of({{"op", "info"}, {"result", {{"datasets", entries}}}}) + "\n";
  return (entries.empty() ? "" : listing_table(entries)) + without;
}

}  // namespace shardrun
