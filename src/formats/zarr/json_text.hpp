// The JSON of Zarr's metadata.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "core/region.hpp"

namespace shardrun::zarr {

using nlohmann::json;

// Python writes NaN, Infinity and -Infinity bare, which JSON forbids; they become strings. Throws a Failure unless the
// text is an object.
json parse_object(std::string_view text);

// Throws a Failure unless the object has a list of lengths under this key.
Shape lengths_in(const json& object, const char* key);

// A number, true or false, or one of the three strings above.
std::optional<long double> number_in(const json& value);

// For a message: a string without its quotes, or any other value, cut short.
std::string excerpt_of(const json& value);

}  // namespace shardrun::zarr
