#include "ops/common/input_summary.hpp"

#include "core/text.hpp"

namespace shardrun {
namespace {

// Distinct texts in the order of their first appearance. Thousands of files may each bring their own.
class ShortList {
 public:
  void add(const std::string& text) {
    constexpr std::size_t most = 8;
    if (std::ranges::count(texts_, text) > 0 || texts_.size() > most) return;
    texts_.push_back(texts_.size() < most ? text : "...");
  }
  void add(const std::vector<std::string>& texts) {
    for (const std::string& text : texts) add(text);
  }

  const std::vector<std::string>& texts() const { return texts_; }

 private:
  std::vector<std::string> texts_;
};

std::string counted(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// What the parts of one INPUT have between them.
struct Findings {
  ShortList missing;
  ShortList not_applied;
  ShortList skipped;
  Index padding = 0;
  Index unwritten_chunks = 0;
  Index virtual_sources = 0;
  bool has_gaps = false;

  Findings(const Stack& stack, Range rows_read, ChunkCache& cache) {
    std::size_t number = 0;
    for (const Part& part : stack.parts()) {
      const Range rows = stack.rows_of_part(number++);
      if (part.is_skipped) skipped.add(part.file);
      if (part.rows() == 0) continue;
      const StoredArray& stored = part.stored;
      missing.add(stored.conventions.missing_rules);
      if (part.mask) missing.add(fmt::format("where {} is true", part.mask->path));
      not_applied.add(stored.conventions.not_applied);
      padding += part.padding();
      virtual_sources += stored.sources.size();
      has_gaps |= stored.chunks.has_gaps;
      unwritten_chunks += stored.chunks.unwritten;
      const Range wanted = rows.overlap(rows_read);
      if (!stored.chunks.is_uncounted || wanted.size() <= 0) continue;
      if (stored.views.empty()) {
        unwritten_chunks += format_of(stored).count_unwritten_chunks(stored, wanted.shifted(-rows.begin), cache);
      } else {
        not_applied.add("the search of its large virtual sources for chunks that were never written");
      }
    }
    if (padding > 0)
      missing.add(counted(padding, "value") + " that a netCDF variable lacks of its unlimited dimension");
  }
};

Json dimension_names_of(const Stack& stack, ChunkCache& cache) {
  const auto part = stack.part(stack.leading_part());
  std::vector<std::string> names;
  for (const StoredAxis& axis : axes_of(part->stored, cache)) names.push_back(axis.name);
  if (part->is_reversed) std::ranges::reverse(names);
  // Files whose other axes differ are joined as a table.
  if (names.size() != stack.shape().size()) names.resize(std::min<std::size_t>(names.size(), 1));
  names.resize(stack.shape().size());
  Json list = Json::array();
  for (const std::string& name : names) list.push_back(name.empty() ? Json() : Json(name));
  return list;
}

void add_named_values(const Stack& stack, const std::vector<long double>& values, Findings& findings) {
  for (const long double value : values) {
    const bool is_whole = value == std::trunc(value) && std::abs(value) < 0x1p64L;
    const std::string text = is_whole ? fmt::format("{:.0f}", value) : fmt::to_string(static_cast<double>(value));
    if (std::ranges::any_of(stack.packings(), [&](const Packing& packing) { return packing.can_store(value); })) {
      findings.missing.add(text + " (--missing)");
    } else {
      findings.not_applied.add(
          fmt::format("--missing {}, which {} cannot hold", text, name_of(stack.packings().front().stored_type())));
    }
  }
}

void tell_of_fill_values(const World& world, const Stack& stack, const Findings& findings) {
  if (findings.has_gaps)
    world.say(fmt::format("part of {} has no virtual source, and reads as the fill value", stack.name()));
  if (const Index count = findings.unwritten_chunks; count > 0) {
    world.say(fmt::format("{} of {} {} never written, and read as the fill value", counted(count, "chunk"),
                          stack.name(), count == 1 ? "was" : "were"));
  }
}

Json describe(const Context& context, const Input& input, const Stack& stack, const std::string& option) {
  Findings findings(stack, input.rows_of_stacks(), *context.cache());
  if (option == "input") add_named_values(stack, context.step.missing, findings);
  tell_of_fill_values(context.world, stack, findings);
  Type type = stack.packings().front().value_type();
  ShortList stored_types;
  for (const Packing& packing : stack.packings()) {
    type = promote(type, packing.value_type());
    stored_types.add(std::string(name_of(packing.stored_type())));
  }
  return {{"input", stack.name()},
          {"option", option},
          {"shape", stack.shape()},
          {"dimensions", dimension_names_of(stack, *context.cache())},
          {"dtype", name_of(type)},
          {"stored_dtypes", stored_types.texts()},
          {"files", stack.parts().size() - stack.skipped_files()},
          {"files_skipped", stack.skipped_files()},
          {"skipped", findings.skipped.texts()},
          {"virtual_sources", findings.virtual_sources},
          {"missing", findings.missing.texts()},
          {"not_applied", findings.not_applied.texts()},
          {"unwritten_chunks", findings.unwritten_chunks},
          {"has_gaps", findings.has_gaps}};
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

// The first line, and the notes below it.
std::vector<std::string> lines_of(const Json& input) {
  const std::string type = input["dtype"];
  std::string first =
      fmt::format("{}{}: {}, {}", input["option"] == "input" ? "" : "--" + plain_text(input["option"]) + " ",
                  plain_text(input["input"]), named_shape_text(input), type);
  if (const std::string stored = joined(input["stored_dtypes"], " and "); stored != type)
    first += " stored as " + stored;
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
  for (std::size_t i = 0; i < context.inputs().size(); ++i) {
    const Input& input = context.inputs()[i];
    for (const auto& stack : input.stacks()) {
      inputs.push_back(describe(context, input, *stack, context.option_of_input(i)));
      skipped_files = std::max(skipped_files, stack->skipped_files());
    }
  }
  const Input& data = context.inputs().front();
  report["read"] = {{"shape", data.shape()},
                    {"dtype", name_of(data.value_type())},
                    {"transposed", context.step.selection.transpose},
                    {"rows_left_out", data.rows_before_selection() - data.rows()},
                    {"columns_left_out", data.columns_left_out()},
                    {"files_skipped", skipped_files},
                    {"inputs", std::move(inputs)}};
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
  if (read["transposed"] || read["rows_left_out"] > 0 || read["columns_left_out"] > 0) {
    add("", fmt::format("selected: {}{}, leaving out {} and {}", shape_text(read["shape"]),
                        read["transposed"] ? " of the transposed table" : "", counted(read["rows_left_out"], "row"),
                        counted(read["columns_left_out"], "column")));
  }
  return text;
}

}  // namespace shardrun
