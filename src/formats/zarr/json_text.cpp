#include "formats/zarr/json_text.hpp"

#include "core/printable.hpp"
#include "storage/failure.hpp"

namespace shardrun::zarr {
namespace {

constexpr std::array<std::pair<std::string_view, double>, 3> named_floats{
    {{"NaN", std::numeric_limits<double>::quiet_NaN()}, {"Infinity", infinity}, {"-Infinity", -infinity}}};

// It also bounds the nesting, since the library copies and prints values by recursion.
std::string with_named_floats_quoted(std::string_view text) {
  constexpr int most_levels = 200;
  std::string quoted;
  quoted.reserve(text.size());
  for (int level = 0; !text.empty();) {
    const auto* named = std::ranges::find_if(named_floats, [&](auto one) { return text.starts_with(one.first); });
    std::size_t length = 1;
    if (named != named_floats.end()) {
      length = named->first.size();
    } else if (text.front() == '"') {
      while (length < text.size() && text[length] != '"') length += text[length] == '\\' ? 2 : 1;
      length = std::min(length + 1, text.size());
    } else if (text.front() == '[' || text.front() == '{') {
      if (++level > most_levels) throw Failure(fmt::format("it is nested more than {} deep", most_levels));
    } else if (text.front() == ']' || text.front() == '}') {
      --level;
    }
    const char* quote = named == named_floats.end() ? "" : "\"";
    quoted.append(quote).append(text.substr(0, length)).append(quote);
    text.remove_prefix(length);
  }
  return quoted;
}

}  // namespace

json parse_object(std::string_view text) {
  json object = json::parse(with_named_floats_quoted(text), nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) throw Failure("it is not a JSON object");
  return object;
}

Shape lengths_in(const json& object, const char* key) {
  const auto is_length = [](const json& one) { return one.is_number_unsigned() && one.get<Index>() >= 0; };
  const json& list = object.at(key);
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_length))
    throw Failure(fmt::format("its {} is {}, which is no list of lengths", key, excerpt_of(list)));
  return list.get<Shape>();
}

std::optional<long double> number_in(const json& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (value.is_number()) return value.get<long double>();
  for (const auto& [name, number] : named_floats) {
    if (value.is_string() && value.get_ref<const std::string&>() == name) return number;
  }
  return {};
}

std::string excerpt_of(const json& value) {
  constexpr std::size_t most = 60;
  const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  return printable_line(text.size() > most ? text.substr(0, most) + "..." : text);
}

}  // namespace shardrun::zarr
