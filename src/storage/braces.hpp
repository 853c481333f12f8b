// Braces in file names, as a shell expands them: {a,b} and {1990..1999}.
#pragma once

#include <functional>
#include <string>

namespace shardrun {

// Calls visit(name) for each name that the text stands for, one at a time so that an error ends a vast range early.
// Other braces stand for themselves.
void for_each_expansion(const std::string& text, const std::function<void(const std::string&)>& visit);

}  // namespace shardrun
