#include "formats/conventions.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace shardrun {
namespace {

bool is_same(long double a, long double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

void append_new(std::vector<std::string>& texts, const std::vector<std::string>& more) {
  constexpr std::size_t most = 16;
  for (const std::string& text : more) {
    if (texts.size() < most && std::ranges::count(texts, text) == 0) texts.push_back(text);
  }
}

}  // namespace

bool Conventions::agrees_with(const Conventions& other) const {
  return is_unsigned == other.is_unsigned && std::ranges::is_permutation(absent, other.absent, is_same) &&
         least == other.least && greatest == other.greatest && is_scaled == other.is_scaled && scale == other.scale &&
         offset == other.offset;
}

void InheritedConventions::add_source(const std::string& name, const Conventions& source, Type source_type) {
  Conventions both = own_;
  both.is_unsigned |= source.is_unsigned;
  for (const long double declared : source.absent) {
    const long double value = rounded_to(source_type, declared);
    if (std::ranges::none_of(both.absent, [&](long double known) { return is_same(known, value); }))
      both.absent.push_back(value);
  }
  if (own_.least == -infinity) both.least = rounded_to(source_type, source.least);
  if (own_.greatest == infinity) both.greatest = rounded_to(source_type, source.greatest);
  if (!own_.is_scaled)
    std::tie(both.is_scaled, both.scale, both.offset) = std::tie(source.is_scaled, source.scale, source.offset);

  if (first_source_.empty()) {
    first_source_ = name;
    result_ = both;
    result_.extends_version_1 |= !both.agrees_with(own_);
    if (!both.agrees_with(own_)) append_new(result_.missing_rules, source.missing_rules);
  }
  append_new(result_.not_applied, source.not_applied);
  if (!result_.refusal.empty()) return;
  result_.refusal = source.refusal;
  if (result_.agrees_with(both)) return;
  result_.refusal = fmt::format(
      "{} has virtual sources that differ in packing or missing values, such as {} and {}; read them through a glob or "
      "a list, where each file's own attributes apply, or read the stored values with --raw",
      name_, first_source_, name);
}

long double rounded_to(Type type, long double value) {
  if (!is_float(type)) return value;
  return with_type(type, [&]<class T>(T) { return static_cast<long double>(static_cast<T>(value)); });
}

long double reinterpreted(long double value, Type as) {
  const long double span = std::ldexp(1.0L, static_cast<int>(8 * size_of(as)));
  if (is_unsigned(as)) return value < 0 && value >= -span / 2 ? value + span : value;
  return value >= span / 2 && value < span ? value - span : value;
}

}  // namespace shardrun
