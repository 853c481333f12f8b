#include "ops/common/expression/recorded_key.hpp"

#include "array/expression/syntax.hpp"
#include "array/subscript.hpp"
#include "ops/common/expression/options.hpp"
#include "storage/file_names.hpp"

namespace shardrun::expression {
namespace {

namespace fs = std::filesystem;

struct KeyText {
  std::string mark;  // "@" for a list of files
  fs::path files;
  std::string path;
  std::string subscript;

  static KeyText of(const std::string& text) {
    const std::string name = without_subscript(text);
    const InputText input = InputText::parse(name);
    const std::size_t marked = input.files.starts_with('@') ? 1 : 0;
    return {input.files.substr(0, marked), input.files.substr(marked), input.path, text.substr(name.size())};
  }

  // An absolute name holds everywhere.
  std::string moved(const fs::path& from, const fs::path& to) const {
    std::error_code failure;
    const fs::path folder = fs::proximate(from / files.parent_path(), to, failure);
    const fs::path name = files.is_absolute() || failure ? files : (folder / files.filename()).lexically_normal();
    return mark + name.string() + (path.empty() ? "" : ":") + path + subscript;
  }
};

bool names_files(const std::string& text) { return !text.starts_with('<') && names_input(text); }

// The names that a later step could not find from its first INPUT, with their INPUTs.
Step::Bindings names_given_by(const Step& step) {
  Step::Bindings names = step.bindings;
  for (std::size_t i = 1; i < step.inputs.size(); ++i) {
    if (names_files(step.inputs[i])) names.emplace(key_name(step.inputs[i]), step.inputs[i]);
    names.emplace(fmt::format("x{}", i + 1), step.inputs[i]);
  }
  return names;
}

std::map<std::string, std::string> record_expression(const std::string& by, const Step::Bindings& given) {
  Tree tree;
  parse({"by", by}, tree);
  std::string lines;
  for (const auto& [name, input] : given) {
    const auto is_use = [&name = name](const Node& node) { return node.kind == Node::Kind::name && node.text == name; };
    if (std::ranges::any_of(tree, is_use)) add_binding(lines, fmt::format("{}={}", name, input));
  }
  if (lines.empty()) return {{"key", by}};
  return {{"key", by}, {"key_names", lines}};
}

}  // namespace

std::map<std::string, std::string> record_key(std::string by, const Step& step, const fs::path& folder) {
  if (step.arrays.contains(by)) return {{"key", by}};
  const Step::Bindings given = names_given_by(step);
  if (!names_files(by) && given.contains(by) && names_files(given.at(by))) by = given.at(by);
  if (!names_files(by)) return record_expression(by, given);
  const KeyText key = KeyText::of(by);
  std::map<std::string, std::string> record{{"key", key.moved(fs::current_path(), fs::current_path() / folder)}};
  const KeyText data = KeyText::of(step.inputs.front());
  // A slice that both have belongs to the data, and later data brings its own.
  if (!key.path.empty() && plain_path(key.files) == plain_path(data.files))
    record["key_path"] = key.path + (key.subscript == data.subscript ? "" : key.subscript);
  return record;
}

std::string first_lacking_name(const std::map<std::string, std::string>& record, const Step& step) {
  const auto lines = record.find("key_names");
  if (lines == record.end()) return "";
  const Step::Bindings given = names_given_by(step);
  for (const std::string& line : split(lines->second, '\n')) {
    if (!given.contains(line.substr(0, line.find('=')))) return line;
  }
  return "";
}

std::string key_from_here(const std::string& key, const std::string& result) {
  if (result.empty() || !names_files(key)) return key;
  return KeyText::of(key).moved(fs::weakly_canonical(fs::absolute(result)).parent_path(), fs::current_path());
}

}  // namespace shardrun::expression
