// Typed options. One definition serves the command line, help, completion, job files and the library.
#pragma once

#include <fmt/ranges.h>

#include "ops/common/step.hpp"
#include "ops/common/values.hpp"

namespace shardrun {

// What a value is made of. It tells a job file, or a language binding, which of its own types may stand for the text.
enum class ValueKind : std::uint8_t { flag, boolean, choice, type, number, list, range, text, input, bindings };

using Rewrite = std::string (*)(const std::string& text);

struct ValueForm {
  ValueKind kind = ValueKind::flag;
  std::string name;  // as help shows it, such as "N" or "auto|gpu|cpu"
  // Gives one spelling for each meaning of a valid value. Checkpoints store it, so it must never change.
  Rewrite canonical = [](const std::string& text) { return text; };
  // For ValueKind::input: the INPUT that the value stands for, or "" if this value names none.
  Rewrite input = [](const std::string& text) { return text; };
};

template <class T>
struct ValueType {
  ValueForm form;
  std::function<T(const std::string& text)> parse;  // throws BadValue
};

struct Option {
  std::string name;
  ValueForm form;
  std::string help;
  std::string fallback;  // the default, as it would be typed
  std::function<void(Step& step, const std::string& text)> apply = [](Step&, const std::string&) {};
  char letter = 0;  // of its short form, if it has one
  bool is_required = false;
  bool shapes_result = true;  // the output then records it

  bool is_flag() const { return form.kind == ValueKind::flag; }
  // Its name in a job file, where `op` is taken by the operation.
  std::string key() const { return name == "op" ? "scan-op" : name; }
  std::string input_in(const std::string& text) const { return form.kind == ValueKind::input ? form.input(text) : ""; }
};

using Options = std::vector<Option>;

// An option that sets `field`, which is a member of Step, Settings, Selection or the operation's own options.
template <class Part, class Field, class T>
Option option(const std::string& name, Field Part::* field, ValueType<T> type, const std::string& help,
              const std::string& fallback = "") {
  return {.name = name,
          .form = std::move(type.form),
          .help = help,
          .fallback = fallback,
          .apply = [field, parse = std::move(type.parse)](Step& step, const std::string& text) {
            step.part<Part>().*field = parse(text);
          }};
}

Option required(Option option, char letter = 0);
Options join(std::initializer_list<Options> groups);
Options only(Options options, std::initializer_list<std::string_view> names);

// The canonical spelling of numbers with commas or colons between them.
std::string canonical_numbers(const std::string& text);

namespace takes {

ValueType<bool> nothing();  // a flag
ValueType<Index> count(std::string name, Index least, Index most = no_index);
ValueType<std::string> input();

// `names` are in the order of the enumeration.
template <class Enum>
ValueType<Enum> one_of(std::vector<std::string_view> names) {
  return {{ValueKind::choice, fmt::to_string(fmt::join(names, "|"))},
          [names](const std::string& text) { return static_cast<Enum>(parse_name(text, names)); }};
}

}  // namespace takes

// Options that several operations have.

template <class Part>
Option seed_option(std::uint64_t Part::* field) {
  return option("seed", field, ValueType<std::uint64_t>{{ValueKind::number, "N", canonical_numbers}, parse_seed},
                "fixes every random choice", "0");
}

Option dtype_option();
// A result that cannot hold NaN, such as a label, says what "propagate" means for it, and defaults to "error".
Option nan_option(NanPolicy for_propagate = NanPolicy::propagate);
// They select and mask the inputs.
Options reading_options();
// They say where the result goes and how to compute it, and never change it.
Options running_options(bool needs_output = true);

}  // namespace shardrun
