#include "ops/info/info.hpp"

#include <fmt/ranges.h>

#include "core/text.hpp"
#include "formats/format.hpp"
#include "ops/common/operation.hpp"
#include "storage/file_names.hpp"

namespace shardrun {
namespace {

Json describe(const std::string& file, const Container& container, const Listed& listed) {
  Json entry{{"input", file + ":" + listed.path},
             {"layout", listed.layout},
             {"chunks", listed.chunk_shape},
             {"filters", listed.filters},
             {"fortran_order", listed.is_fortran}};
  if (!listed.type_name.empty()) entry.update({{"shape", listed.shape}, {"dtype", listed.type_name}});
  try {
    ChunkCache cache(least_memory, ".");
    // Counting the written chunks of a sparse data set takes time by its declared size.
    constexpr Index most_rows_counted = Index{1} << 20;
    const Part part = Part::of(container, listed.path, {.inspection = {0, most_rows_counted}}, cache);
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
    const InputText text = InputText::parse(operand);
    for (const std::string& file : expand_files(text.files)) {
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
