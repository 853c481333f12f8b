// Tells whether two spellings of units mean the same, as "m s-1" and "metres/second" do. The syntax is that of UDUNITS,
// which the CF conventions use. A word that is not known agrees only with itself.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace shardrun {

// False for an empty text, and for one such as "unknown".
bool declares_units(const std::string& units);

// What a value in `from` is multiplied by to be in `to`, if a factor is all that it takes.
std::optional<long double> conversion_factor(const std::string& from, const std::string& to);

// Whether the same number means the same in both. Units that are not declared agree with any.
bool units_agree(const std::string& one, const std::string& other);

// The units of a sum. It has none unless all its terms declare the same, and the sum of two dates is no date.
std::string units_of_sum(const std::vector<std::string>& terms);

}  // namespace shardrun
