#include "ops/info/info.hpp"

#include <fmt/ranges.h>

#include "core/text.hpp"
#include "formats/listing.hpp"
#include "formats/plain/plain_file.hpp"
#include "ops/operations.hpp"
#include "storage/file_names.hpp"

namespace shardrun {
namespace {

Json entry_for(const std::string& file, const Listed& listed) {
  return {{"input", file + ":" + listed.path},
          {"layout", listed.layout},
          {"chunks", listed.chunk_shape},
          {"filters", listed.filters}};
}

void add_facts(Json& entry, const Part& part) {
  const ChunkFacts& chunks = part.stored.chunks;
  entry.update({{"shape", part.shape},
                {"dtype", name_of(part.packing.value_type())},
                {"stored_dtype", name_of(part.stored.type)},
                {"may_be_missing", part.packing.missing().declared},
                {"not_applied", part.stored.conventions.not_applied},
                {"matlab", part.is_reversed && part.stored.is_hdf5}});
  if (!chunks.is_uncounted) entry["unwritten_chunks"] = chunks.unwritten;
}

Json describe(const std::string& file, const Listed& listed) {
  Json entry = entry_for(file, listed);
  try {
    ChunkCache cache(least_memory, ".");
    const Dataset dataset(file, listed.path, cache);
    entry.update({{"shape", dataset.shape()}, {"dtype", name_of(dataset.type())}});
    // Counting the written chunks of a sparse data set takes time by its declared size.
    constexpr Index most_rows_counted = Index{1} << 20;
    add_facts(entry, Part::of(file, listed.path, {.inspection = {0, most_rows_counted}}, cache));
  } catch (const Error& error) {
    entry["error"] = error.what();
  }
  return entry;
}

Json describe(const std::string& file, const plain::PlainFile& opened, const plain::Variable& variable) {
  Json entry = entry_for(file, {.path = variable.path, .layout = variable.layout()});
  const std::string& unsupported = variable.unsupported_type;
  entry.update({{"shape", variable.shape},
                {"dtype", unsupported.empty() ? name_of(variable.values.type) : unsupported},
                {"fortran_order", variable.is_fortran}});
  try {
    add_facts(entry, opened.part_of(variable, {}));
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
  if (const auto opened = plain::PlainFile::of(open_regular_file(file))) {
    for (const plain::Variable& variable : opened->variables()) {
      if (variable.is_numeric && is_within(variable.path, group)) entries.push_back(describe(file, *opened, variable));
    }
    return;
  }
  for (const Listed& listed : list_datasets(file)) {
    if (is_within(listed.path, group)) entries.push_back(describe(file, listed));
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
