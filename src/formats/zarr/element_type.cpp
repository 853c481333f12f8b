#include "formats/zarr/element_type.hpp"

#include <charconv>

#include "storage/failure.hpp"

namespace shardrun::zarr {
namespace {

// Nothing unless the text is such as "0x7fc00000".
template <class Word>
std::optional<Word> hexadecimal_in(const json& value) {
  const std::string text = value.is_string() ? value.get<std::string>() : "";
  if (!text.starts_with("0x")) return {};
  Word bits = 0;
  const auto [end, error] = std::from_chars(text.data() + 2, text.data() + text.size(), bits, 16);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(bits) : std::nullopt;
}

template <class T>
std::optional<Bits<T>> bits_of_fill(const json& value) {
  if (value.is_null()) return 0;
  const auto number = number_in(value);
  if (!number) return hexadecimal_in<Bits<T>>(value);
  if constexpr (!is_float_v<T>) {
    const bool fits = *number >= std::numeric_limits<T>::min() && *number <= std::numeric_limits<T>::max();
    if (!fits || *number != std::trunc(*number)) return {};
  }
  return bits_of(static_cast<T>(*number));
}

}  // namespace

ElementType ElementType::of(const json& name) {
  ElementType element{.name = excerpt_of(name.is_object() ? name.at("name") : name)};
  std::string& text = element.name;
  element.is_boolean = text == "bool" || text == "|b1";
  if (text.size() >= 3 && std::string_view("<>|").find(text[0]) != std::string_view::npos) {
    static const std::map<char, const char*> kinds{
        {'b', "uint"}, {'i', "int"}, {'u', "uint"}, {'f', "float"}, {'c', "complex"}};
    if (text[0] == '>') element.byte_order = std::endian::big;
    std::uint8_t bytes = 0;
    const char* end = text.data() + text.size();
    if (kinds.contains(text[1]) && std::from_chars(&text[2], end, bytes).ptr == end)
      text = fmt::format("{}{}", kinds.at(text[1]), 8 * bytes);
  }
  if (text.starts_with("<U") || text.starts_with(">U"))
    std::from_chars(&text[2], text.data() + text.size(), element.characters);
  if (const json::json_pointer length("/configuration/length_bytes");
      text == "fixed_length_utf32" && name.contains(length) && name[length].is_number_integer())
    element.characters = name[length].get<Index>() / 4;
  if (text == "bool") text = "uint8";
  if (const auto* known = std::ranges::find(type_names, text); known != type_names.end())
    element.type = static_cast<Type>(known - type_names.begin());
  element.is_numeric = std::ranges::any_of(std::array{"int", "uint", "float", "bfloat", "complex"},
                                           [&](const char* kind) { return text.starts_with(kind); });
  return element;
}

std::vector<std::byte> fill_element(const json& value, Type type) {
  return with_type(type, [&]<class T>(T) {
    const auto bits = bits_of_fill<T>(value);
    if (!bits) throw Failure(fmt::format("its fill_value {} is no {}", excerpt_of(value), name_of(type)));
    const auto bytes = std::as_bytes(std::span(&*bits, 1));
    return std::vector(bytes.begin(), bytes.end());
  });
}

}  // namespace shardrun::zarr
