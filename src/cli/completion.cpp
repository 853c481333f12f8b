#include "cli/completion.hpp"

#include <fmt/ranges.h>

#include "cli/commands.hpp"
#include "ops/common/values.hpp"

namespace shardrun::cli {
namespace {

// Where no word is offered, bash falls back on file names.
constexpr std::string_view frame = R"(# bash completion for shardrun
_shardrun() {{
  local typed=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} words=
  if ((COMP_CWORD == 1)); then
    words='{} --help --version'
  elif [[ $typed == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  else
    case "${{COMP_WORDS[1]}} $before" in
{}    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$typed")
}}
complete -o default -F _shardrun shardrun
)";

// Of "auto|gpu|cpu" or "first|INPUT", the words that are typed as they stand.
std::vector<std::string> choices_in(const ValueForm& form) {
  if (form.kind == ValueKind::type) return {type_names.begin(), type_names.end()};
  std::vector<std::string> choices = split(form.name, '|');
  std::erase_if(choices, [](const std::string& word) { return word.empty() || std::islower(word.front()) == 0; });
  return choices;
}

std::string branch(const std::string& pattern, const std::vector<std::string>& words) {
  return words.empty() ? "" : fmt::format("      '{}') words='{}' ;;\n", pattern, fmt::join(words, " "));
}

}  // namespace

std::string completion_script() {
  std::vector<std::string> names;
  std::string options;
  std::string values;
  for (const Command& command : commands()) {
    names.push_back(command.name);
    values += branch(command.name + " " + command.name, choices_in({command.operands.kind, command.operands.form}));
    std::vector<std::string> flags{"--help"};
    for (const Option& option : command.options) {
      flags.push_back("--" + option.name);
      values += branch(command.name + " " + flags.back(), choices_in(option.form));
    }
    options += branch(command.name, flags);
  }
  return fmt::format(frame, fmt::join(names, " "), options, values);
}

}  // namespace shardrun::cli
