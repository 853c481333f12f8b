// The options that take expressions, and what tells an expression from an INPUT.
#pragma once

#include "ops/common/command.hpp"

namespace shardrun {

// --expr, --where and --let.
Options expression_options();

namespace takes {

// An INPUT or an expression, as --weights and --by do. Context::open_aligned() opens it.
ValueType<std::string> operand();

}  // namespace takes

// Whether such a text is meant as an INPUT: it has a :/path, names a file that exists, or looks like a file's name.
bool names_input(const std::string& text);

// The name of the groups of a --by: "month" for time.month, and "labels" for f.h5:/labels.
std::string key_name(const std::string& text);

// The last part of a data set's path, which is its member if it has one.
std::string last_part_of(const std::string& path);

// The text of --let has a line for each NAME=INPUT.
inline void add_binding(std::string& lines, const std::string& binding) {
  lines += (lines.empty() ? "" : "\n") + binding;
}
// A caller of the library gives each name of --let as an option "let.NAME". This makes one option of them.
void gather_bindings(Given& options);

}  // namespace shardrun
