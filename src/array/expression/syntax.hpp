// The text of an expression as a tree. The grammar is that of Python's expressions, without strings and assignments.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/error.hpp"

namespace shardrun::expression {

inline constexpr std::size_t most_characters = 4096;
// Each bracket, sign, `not` and `**` around a part of the expression is one level.
inline constexpr int most_levels = 64;

struct Script {
  std::string option;  // its long name
  std::string text;
};

// Some characters of a script.
struct Place {
  std::shared_ptr<const Script> script;
  std::size_t begin = 0;
  std::size_t end = 0;

  // The message, and below it the script with this place marked.
  Error mistake(std::string_view message) const;
};

struct Node {
  enum class Kind : std::uint8_t {
    number,
    name,
    subscript,   // of its one argument; the text has the brackets
    call,        // of a function or an operator, which the text names; unary minus is "negative"
    comparison,  // a chain, such as a < b <= c
  };

  Kind kind = Kind::number;
  std::string text;
  std::string field;                   // of a name: "month" in time.month
  std::vector<std::string> relations;  // of a comparison: one between each two arguments
  std::vector<std::size_t> arguments;
  std::size_t first = 0;  // of the nodes below it, which come right before it
  Place place;            // of its own word or sign
  bool is_bracketed = false;
};

// Each node comes after its arguments, so a walk in either direction needs no recursion.
using Tree = std::vector<Node>;

// Appends the nodes of an expression, with its root last. Throws a mistake if the text is none, or is past a limit.
void parse(const Script& script, Tree& tree);

// Appends a node that takes the last `count` whole expressions of the tree as its arguments.
void append_node(Tree& tree, Node node, std::size_t count);

}  // namespace shardrun::expression
