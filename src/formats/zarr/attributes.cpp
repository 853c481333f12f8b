#include "formats/zarr/attributes.hpp"

#include <boost/endian/conversion.hpp>

namespace shardrun::zarr {
namespace {

// In Zarr 3, xarray writes the _FillValue of floats as a little-endian float64 in Base64.
std::optional<double> base64_float_in(std::string_view text) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  constexpr std::size_t count = 11;  // of six bits each, which leaves two over
  if (text.size() != count + 1 || text.find_first_not_of(digits) != count || text.back() != '=') return {};
  Int128 bits = 0;
  for (const char digit : text.substr(0, count)) bits = bits << 6 | digits.find(digit);
  return std::bit_cast<double>(boost::endian::endian_reverse(static_cast<std::uint64_t>(bits >> 2)));
}

}  // namespace

JsonAttributes::JsonAttributes(json object) : object_(object.is_object() ? std::move(object) : json::object()) {
  for (const auto& entry : object_.get_ref<const json::object_t&>()) names_.push_back(entry.first);
  if (const auto fill = base64_float_in(text("_FillValue"))) object_["_FillValue"] = *fill;
}

std::string JsonAttributes::text(const std::string& name) const {
  const auto found = object_.find(name);
  return found != object_.end() && found->is_string() ? found->get<std::string>() : "";
}

std::optional<AttributeNumbers> JsonAttributes::numbers(const std::string& name) const {
  AttributeNumbers numbers;
  const auto found = object_.find(name);
  if (found == object_.end()) return numbers;
  if (found->is_object()) return {};
  if (found->is_string()) return append_numbers(text(name), numbers) ? std::optional(numbers) : std::nullopt;
  // The library iterates over a lone value as over a list of one, and over null as over an empty list.
  for (const json& value : *found) {
    const auto number = number_in(value);
    if (!number) return {};
    numbers.values.push_back(*number);
    numbers.is_enum |= value.is_boolean();
    numbers.type = numbers.type == Type::f64 || value.is_number_float() || value.is_string() ? Type::f64 : Type::i64;
  }
  return numbers;
}

}  // namespace shardrun::zarr
