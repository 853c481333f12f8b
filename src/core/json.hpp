// JSON as the program prints it.
#pragma once

#include <cmath>
#include <nlohmann/json.hpp>

namespace shardrun {

using Json = nlohmann::ordered_json;

// File names need not be UTF-8.
inline std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

// The same, but a string has no quotes.
inline std::string plain_text(const Json& json) { return json.is_string() ? json.get<std::string>() : text_of(json); }

// JSON has no numbers that are not finite.
inline Json json_number(double value) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  return value;
}

}  // namespace shardrun
