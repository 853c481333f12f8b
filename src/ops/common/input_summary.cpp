#include "ops/common/input_summary.hpp"

#include "core/text.hpp"
#include "ops/common/expression/options.hpp"

namespace shardrun {
namespace {

// An expression that they take is named in the summary. An INPUT is listed among those that were read.
constexpr std::array aligned_options{"weights", "by"};

std::string counted(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json dimensions_json(const Schema& schema) {
  Json dimensions = Json::array();
  for (const std::string& name : schema.dimension_names()) dimensions.push_back(text_or_null(name));
  return dimensions;
}

Json describe_expression(const std::string& text, const Input& data) {
  const Schema& schema = data.sources().front()->schema();
  return {{"text", text},
          {"shape", schema.shape},
          {"dimensions", dimensions_json(schema)},
          {"units", text_or_null(schema.units)},
          {"dtype", name_of(schema.value_type())}};
}

void add_named_values(const Source& source, const std::vector<long double>& values, ReadNotes& notes) {
  for (const long double value : values) {
    const bool is_whole = value == std::trunc(value) && std::abs(value) < 0x1p64L;
    const std::string text = is_whole ? fmt::format("{:.0f}", value) : fmt::to_string(static_cast<double>(value));
    if (std::ranges::any_of(source.schema().packings,
                            [&](const Packing& packing) { return packing.can_store(value); })) {
      notes.missing.add(text + " (--missing)");
    } else {
      notes.not_applied.add(fmt::format("--missing {}, which {} cannot hold", text,
                                        name_of(source.schema().packings.front().stored_type())));
    }
  }
}

void tell_of_fill_values(const World& world, const Source& source, const ReadNotes& notes) {
  if (notes.has_gaps)
    world.say(fmt::format("part of {} has no virtual source, and reads as the fill value", source.name()));
  if (const Index count = notes.unwritten_chunks; count > 0) {
    world.say(fmt::format("{} of {} {} never written, and read as the fill value", counted(count, "chunk"),
                          source.name(), count == 1 ? "was" : "were"));
  }
}

// An operand of an expression may be read anywhere.
Range rows_read_of(const Context& context, const Source& source) {
  for (const Input& input : context.inputs()) {
    if (std::ranges::count(input.sources(), &source, &std::shared_ptr<const Source>::get) > 0)
      return input.rows_of_sources();
  }
  return {0, source.schema().rows()};
}

Json describe(const Context& context, const Source& source, const std::string& option) {
  const Schema& schema = source.schema();
  ReadNotes notes = source.notes(rows_read_of(context, source));
  if (notes.padding > 0)
    notes.missing.add(counted(notes.padding, "value") + " that a netCDF variable lacks of its unlimited dimension");
  if (Context::reads_data(option)) add_named_values(source, context.step.missing, notes);
  tell_of_fill_values(context.world, source, notes);
  ShortList stored_types;
  for (const Packing& packing : schema.packings) stored_types.add(std::string(name_of(packing.stored_type())));
  return {{"input", source.name()},
          {"option", option},
          {"shape", schema.shape},
          {"dimensions", dimensions_json(schema)},
          {"units", text_or_null(schema.units)},
          {"dtype", name_of(schema.value_type())},
          {"stored_dtypes", stored_types.texts()},
          {"files", notes.files},
          {"datasets", notes.datasets},
          {"files_skipped", notes.skipped_files},
          {"skipped", notes.skipped.texts()},
          {"virtual_sources", notes.virtual_sources},
          {"missing", notes.missing.texts()},
          {"not_applied", notes.not_applied.texts()},
          {"unwritten_chunks", notes.unwritten_chunks},
          {"has_gaps", notes.has_gaps}};
}

std::string joined(const Json& texts, std::string_view separator) {
  return fmt::to_string(fmt::join(texts.get<std::vector<std::string>>(), separator));
}

std::string named_shape_text(const Json& input) {
  std::vector<std::string> axes;
  for (std::size_t axis = 0; axis < input["shape"].size(); ++axis) {
    const Json& name = input["dimensions"][axis];
    axes.push_back((name.is_null() ? "" : plain_text(name) + " ") + plain_text(input["shape"][axis]));
  }
  return axes.empty() ? "scalar" : joined(axes, " x ");
}

std::string units_text(const Json& input) {
  return input["units"].is_string() ? ", units " + plain_text(input["units"]) : "";
}

// The first line, and the notes below it.
std::vector<std::string> lines_of(const Json& input) {
  const std::string type = input["dtype"];
  std::string first =
      fmt::format("{}{}: {}, {}", input["option"] == "input" ? "" : "--" + plain_text(input["option"]) + " ",
                  plain_text(input["input"]), named_shape_text(input), type);
  if (const std::string stored = joined(input["stored_dtypes"], " and "); stored != type)
    first += " stored as " + stored;
  first += units_text(input);
  if (input["datasets"] > input["files"]) first += ", in " + counted(input["datasets"], "data set");
  if (input["files"] > 1) first += ", in " + counted(input["files"], "file");
  if (input["virtual_sources"] > 0) first += ", from " + counted(input["virtual_sources"], "virtual source");
  std::vector lines{first};
  if (!input["missing"].empty()) lines.push_back("missing: " + joined(input["missing"], "; "));
  if (!input["not_applied"].empty()) lines.push_back("not applied: " + joined(input["not_applied"], "; "));
  if (input["files_skipped"] > 0) {
    lines.push_back(fmt::format("skipped: {} without the data set ({})", counted(input["files_skipped"], "file"),
                                joined(input["skipped"], ", ")));
  }
  if (input["unwritten_chunks"] > 0)
    lines.push_back(
        fmt::format("read as the fill value: {} never written", counted(input["unwritten_chunks"], "chunk")));
  if (input["has_gaps"]) lines.emplace_back("read as the fill value: the part that has no virtual source");
  return lines;
}

}  // namespace

void summarize_inputs(const Context& context, Json& report) {
  if (!context.world.is_root() || context.inputs().empty()) return;
  Json inputs = Json::array();
  Index skipped_files = 0;
  for (const auto& [source, option] : context.opened()) {
    inputs.push_back(describe(context, *source, option));
    skipped_files = std::max(skipped_files, inputs.back()["files_skipped"].get<Index>());
  }
  const Input& data = context.inputs().front();
  report["read"] = {{"shape", data.shape()},
                    {"dtype", name_of(data.value_type())},
                    {"transposed", context.step.selection.transpose},
                    {"rows_left_out", data.rows_before_selection() - data.rows()},
                    {"columns_left_out", data.columns_left_out()},
                    {"files_skipped", skipped_files},
                    {"inputs", std::move(inputs)}};
  if (!context.step.expr.empty()) report["read"]["expr"] = describe_expression(context.step.expr, data);
  if (!context.step.where.empty()) report["read"]["where"] = context.step.where;
  for (const char* option : aligned_options) {
    const auto given = context.step.recorded.find(option);
    if (given != context.step.recorded.end() && !names_input(given->second)) report["read"][option] = given->second;
  }
  if (!context.lookups().empty()) report["read"]["lookups"] = context.lookups();
}

std::string read_text(const Json& read, std::string_view label) {
  constexpr std::size_t most_plain_inputs = 8;
  std::string text;
  const auto add = [&](std::string_view start, const std::string& line) {
    text += fmt::format("{:<{}}{}\n", start, label.size(), printable_line(line));
  };
  Index unlisted = 0;
  for (std::size_t i = 0; i < read["inputs"].size(); ++i) {
    const auto lines = lines_of(read["inputs"][i]);
    // An INPUT with something to note is always listed.
    if (i >= most_plain_inputs && lines.size() == 1) {
      ++unlisted;
      continue;
    }
    for (const std::string& line : lines) add(&line == &lines.front() ? label : "", line);
  }
  if (unlisted > 0) add(label, fmt::format("... and {} more", unlisted));
  if (read.contains("expr")) {
    const Json& values = read["expr"];
    add("expr ", fmt::format("{}: {}, {}{}", plain_text(values["text"]), named_shape_text(values),
                             plain_text(values["dtype"]), units_text(values)));
  }
  if (read.contains("where")) add("where ", plain_text(read["where"]) + "; the other values are missing");
  for (const char* option : aligned_options) {
    if (read.contains(option)) add(fmt::format("{} ", option), plain_text(read[option]));
  }
  for (const Json lookups = read.value("lookups", Json::object()); const auto& [name, key] : lookups.items())
    add("lookup ", fmt::format("{} by {}; a key without a group gives a missing value", name, plain_text(key)));
  if (read["transposed"] || read["rows_left_out"] > 0 || read["columns_left_out"] > 0) {
    add("", fmt::format("selected: {}{}, leaving out {} and {}", shape_text(read["shape"]),
                        read["transposed"] ? " of the transposed table" : "", counted(read["rows_left_out"], "row"),
                        counted(read["columns_left_out"], "column")));
  }
  return text;
}

}  // namespace shardrun
