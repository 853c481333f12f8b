#include "report/origin.hpp"

#include "array/slice.hpp"
#include "array/stack.hpp"
#include "core/text.hpp"
#include "storage/file_names.hpp"

namespace shardrun::report {
namespace {

namespace fs = std::filesystem;

// It holds no file names, so it still matches after the files are moved.
std::string fingerprint_of(const Part& part) {
  Fingerprint fingerprint;
  fingerprint.add_files_of(part);
  return fingerprint.text();
}

Selection selection_of(const Result& result) {
  const auto bounds = result.integers("table_selection");
  result.require(bounds.size() >= 2 && bounds.size() % 2 == 0, "table_selection does not hold pairs");
  Selection selection{.transpose = !result.option("transpose").empty()};
  for (std::size_t i = 0; i < bounds.size(); i += 2) {
    const Range range{bounds[i], bounds[i + 1]};
    result.require(range.begin >= 0 && (range.end == no_index || range.size() >= 0), "table_selection is out of order");
    if (i == 0) {
      selection.rows = range;
    } else {
      selection.columns.push_back(range);
    }
  }
  return selection;
}

ReadOptions read_options_of(const Result& result) {
  ReadOptions options{.raw = !result.option("raw").empty(), .skips_absent = !result.option("skip-absent").empty()};
  options.inspection.most_rows = selection_of(result).most_stored_rows();
  for (const std::string& value : split(result.option("missing"), ','))
    options.missing.push_back(std::strtold(value.c_str(), nullptr));
  return options;
}

// An input has either moved with the result, or stayed where it was.
std::array<fs::path, 2> locations_of(const Result& result, const fs::path& relative) {
  const fs::path folder_now = fs::path(FileStatus::of(result.file()).path).parent_path();
  return {(folder_now / relative).lexically_normal(), (result.text("output_folder") / relative).lexically_normal()};
}

Part find_unchanged(const Result& result, const std::string& file, const std::string& dataset,
                    const std::string& fingerprint) {
  std::string reason = "is gone";
  for (const fs::path& place : locations_of(result, file)) {
    if (std::error_code absent; !fs::exists(place, absent)) continue;
    try {
      Part part = Part::of(place, dataset, read_options_of(result), result.cache());
      if (Fingerprint::matches(fingerprint, fingerprint_of(part))) return part;
      reason = "has changed in size, modification time or content since the run";
    } catch (const Error& error) {
      reason = fmt::format("can no longer be read ({})", error.what());
    }
  }
  throw bad_input("the input {} {}", file, reason);
}

std::string list_named_by(const std::string& input) { return input.substr(1, input.find(":/") - 1); }

Cells typed_inputs_of(const Result& result) {
  Cells typed = result.texts("operands");
  for (const char* name : {"id", "weights", "by", "init"}) typed.push_back(result.option(name));
  for (const std::string& binding : split(result.option("let"), '\n'))
    typed.push_back(binding.substr(binding.find('=') + 1));
  return typed;
}

}  // namespace

Attributes folder_attributes(const fs::path& folder) {
  const std::string absolute = FileStatus::of(folder).path;
  return {{"output_folder", absolute},
          {"working_folder", fs::path(FileStatus::of(".").path).lexically_relative(absolute)}};
}

Attributes table_attributes(const Input& table, const Selection& selection, const fs::path& folder) {
  const std::string absolute = FileStatus::of(folder).path;
  Cells files;
  Cells datasets;
  Cells fingerprints;
  std::vector<Index> operands;
  for (Index operand = 0; operand < std::ssize(table.sources()); ++operand) {
    table.sources()[operand]->for_each_part([&](const Part& part) {
      if (part.is_skipped) return;
      files.push_back(fs::path(part.stored.files.front().path).lexically_relative(absolute));
      datasets.push_back(part.path);
      fingerprints.push_back(fingerprint_of(part));
      operands.push_back(operand);
    });
  }
  const Range rows = selection.rows.value_or(Range{0, no_index});
  std::vector bounds{rows.begin, rows.end};
  for (const Range columns : selection.columns) bounds.insert(bounds.end(), {columns.begin, columns.end});
  Attributes attributes{{"table_operands", operands}, {"table_selection", bounds}};
  Cells slices;
  for (const auto& source : table.sources()) slices.push_back(source->subscript());
  if (std::ranges::any_of(slices, [](const std::string& slice) { return !slice.empty(); }))
    attributes.emplace("table_slices", std::move(slices));
  // A list of initialisers would copy the names of what may be thousands of files, twice.
  attributes.emplace("table_files", std::move(files));
  attributes.emplace("table_datasets", std::move(datasets));
  attributes.emplace("table_stamps", std::move(fingerprints));
  return attributes;
}

std::vector<fs::path> inputs_as_they_lay(const Attributes& attributes) {
  const fs::path folder = attribute_or_empty<std::string>(attributes, "output_folder");
  const fs::path working_folder = folder / attribute_or_empty<std::string>(attributes, "working_folder");
  std::vector<fs::path> places;
  for (const std::string& file : attribute_or_empty<Cells>(attributes, "input_files"))
    places.push_back(working_folder / file);
  for (const std::string& file : attribute_or_empty<Cells>(attributes, "linked_files")) places.push_back(folder / file);
  for (const std::string& text : attribute_or_empty<Cells>(attributes, "operands")) {
    if (text.starts_with('@')) places.push_back(working_folder / list_named_by(text));
  }
  return places;
}

std::vector<fs::path> locations_of_inputs(const Result& result) {
  std::vector<fs::path> places;
  const fs::path working_folder = result.text("working_folder");
  for (const std::string& file : result.texts("input_files"))
    std::ranges::copy(locations_of(result, working_folder / file), std::back_inserter(places));
  for (const std::string& text : typed_inputs_of(result)) {
    if (text.starts_with('@'))
      std::ranges::copy(locations_of(result, working_folder / list_named_by(text)), std::back_inserter(places));
  }
  for (const char* attribute : {"table_files", "linked_files"}) {
    for (const std::string& file : result.texts(attribute))
      std::ranges::copy(locations_of(result, file), std::back_inserter(places));
  }
  return places;
}

std::vector<fs::path> files_behind_inputs(const Result& result) {
  std::set<std::string> datasets;
  for (const std::string& text : typed_inputs_of(result)) {
    const auto mark = text.rfind(":/");
    if (!text.empty()) datasets.insert(mark == std::string::npos ? "" : text.substr(mark + 1));
  }
  std::set<fs::path> named;
  for (const std::string& file : result.texts("input_files")) {
    for (const fs::path& place : locations_of(result, fs::path(result.text("working_folder")) / file))
      named.insert(place);
  }
  std::vector<fs::path> files;
  for (const fs::path& file : named) {
    for (const std::string& dataset : datasets) {
      try {
        const Part part =
            Part::of(file, dataset, {.raw = true, .skips_absent = true, .inspection = {0, 0}}, result.cache());
        part.for_each_file([&](const InputFile& behind) { files.emplace_back(behind.path); });
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it may be gone, or may never have been HDF5
      }
    }
  }
  return files;
}

Input reopen_table(const Result& result) {
  if (!result.option("expr").empty() || !result.option("where").empty())
    throw bad_input("the rows came through an expression");
  const Cells files = result.texts("table_files");
  const Cells datasets = result.texts("table_datasets");
  const Cells fingerprints = result.texts("table_stamps");
  const auto operands = result.integers("table_operands");
  if (files.empty()) throw bad_input("this result does not record enough to recognise its input");
  result.require(
      datasets.size() == files.size() && fingerprints.size() == files.size() && operands.size() == files.size(),
      "its table attributes differ in length");

  std::map<Index, PackedList<Part>::Builder> by_operand;
  for (std::size_t i = 0; i < files.size(); ++i)
    by_operand[operands[i]].add(find_unchanged(result, files[i], datasets[i], fingerprints[i]));
  Sources sources;
  sources.reserve(by_operand.size());
  const Cells slices = result.texts("table_slices");
  for (auto& [operand, parts] : by_operand) {
    const auto subscript = sources.size() < slices.size() ? Subscript::parse(slices[sources.size()]) : std::nullopt;
    sources.push_back(
        std::make_shared<Stack>(fmt::format("INPUT {}", operand + 1), std::move(parts).finish(), result.cache()));
    if (subscript) sources.back() = std::make_shared<Slice>(sources.back(), *subscript);
  }
  return {std::move(sources), selection_of(result), read_options_of(result), result.cache().limit()};
}

}  // namespace shardrun::report
