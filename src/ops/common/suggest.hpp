// Guesses what a misspelt name was meant to be.
#pragma once

#include <string>
#include <vector>

namespace shardrun {

// The name that is an edit or two from `typed`, or the only one that starts with it. Empty if there is none.
std::string nearest_name(std::string_view typed, const std::vector<std::string>& names);

// "; did you mean 'NAME'?" for the end of a message, or else `otherwise`.
std::string suggestion(std::string_view typed, const std::vector<std::string>& names, std::string_view otherwise = "");

}  // namespace shardrun
