#include "ops/common/expression/options.hpp"

#include <filesystem>

#include "array/expression/syntax.hpp"
#include "array/expression/time_fields.hpp"
#include "array/subscript.hpp"
#include "ops/common/suggest.hpp"
#include "storage/file_names.hpp"

namespace shardrun {
namespace {

using Text = const std::string&;

bool is_word(Text text) {
  const auto is_letter = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter > 127;
  };
  return !text.empty() && std::ranges::all_of(text, is_letter);
}

// A mistake is found before any file is opened. Its message marks the place, so it says more than a BadValue can.
ValueType<std::string> takes_expression(const char* option) {
  return {{ValueKind::text, "E"}, [option](Text text) {
            expression::Tree tree;
            expression::parse({option, text}, tree);
            return text;
          }};
}

Step::Bindings parse_bindings(Text text) {
  Step::Bindings bindings;
  for (Text line : split(text, '\n')) {
    const std::size_t equals = line.find('=');
    if (equals == std::string::npos || equals + 1 == line.size() || !is_word(line.substr(0, equals)) ||
        std::isdigit(static_cast<unsigned char>(line.front())) != 0)
      throw BadValue("NAME=INPUT, with a name of letters, digits and _");
    if (!bindings.emplace(line.substr(0, equals), line.substr(equals + 1)).second)
      throw BadValue(fmt::format("given once for each name, but {} comes twice", line.substr(0, equals)));
  }
  return bindings;
}

// The files themselves enter the fingerprint.
std::string canonical_bindings(Text text) {
  return fmt::to_string(fmt::join(std::views::keys(parse_bindings(text)), ","));
}

}  // namespace

Options expression_options() {
  const ValueType<Step::Bindings> bindings{{ValueKind::bindings, "NAME=INPUT", canonical_bindings}, parse_bindings};
  return {option("expr", &Step::expr, takes_expression("expr"), "work on these values, such as 'hypot(u, v)'"),
          option("where", &Step::where, takes_expression("where"), "values are missing unless this is true"),
          option("let", &Step::bindings, bindings, "name an INPUT for expressions; it may be repeated")};
}

ValueType<std::string> takes::operand() {
  return {{.kind = ValueKind::input,
           .name = "INPUT|E",
           .input = [](Text text) { return names_input(text) ? text : std::string(); }},
          parse_path};
}

bool names_input(Text text) {
  if (text.find(":/") != std::string::npos || text.find_first_of("@</") == 0) return true;
  const std::string name = without_subscript(text);
  const std::size_t dot = name.rfind('.');
  std::error_code ignored;
  if (dot == std::string::npos ? std::filesystem::is_regular_file(name, ignored)
                               : std::filesystem::exists(name, ignored))
    return true;
  if (dot == std::string::npos || name.find_first_of(" (") != std::string::npos) return false;
  // What follows the last dot is then a file's extension, unless it is a field of a time or part of a number.
  const std::string extension = name.substr(dot + 1);
  const auto fields = std::views::keys(expression::time_fields());
  const bool is_exponent = extension.find_first_of("eE") == 0 && extension.size() > 1 &&
                           extension.find_first_not_of("0123456789", 1) == std::string::npos;
  return is_word(extension) && !is_exponent && std::isalpha(static_cast<unsigned char>(extension.front())) != 0 &&
         nearest_name(extension, {fields.begin(), fields.end()}).empty() && !name.ends_with("np." + extension);
}

std::string last_part_of(Text path) { return path.substr(path.find_last_of("/#") + 1); }

std::string key_name(Text text) {
  std::string name = without_subscript(text);
  if (name.starts_with('<') && name.ends_with('>')) return "group";
  if (names_input(text)) {
    const InputText input = InputText::parse(name);
    name = input.path.empty() ? std::filesystem::path(input.files).stem().string() : last_part_of(input.path);
  } else if (const std::size_t dot = name.rfind('.');
             dot != std::string::npos && is_word(name.substr(0, name.find('.')))) {
    name = expression::time_fields().contains(name.substr(dot + 1)) ? name.substr(dot + 1) : "";
  }
  return is_word(name) ? name : "group";
}

void gather_bindings(Given& options) {
  constexpr std::string_view prefix = "let.";
  for (auto each = options.lower_bound(std::string(prefix));
       each != options.end() && each->first.starts_with(prefix);) {
    add_binding(options["let"], each->first.substr(prefix.size()) + '=' + each->second);
    each = options.erase(each);
  }
}

}  // namespace shardrun
