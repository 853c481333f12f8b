#include "array/units.hpp"

#include <charconv>
#include <cmath>
#include <map>

#include "array/calendar.hpp"
#include "array/text_cursor.hpp"

namespace shardrun {
namespace {

struct KnownUnit {
  std::string_view symbols;  // case matters
  std::string_view names;    // in any case, with or without underscores and a plural s
  std::string_view meaning;  // in the units above it; a base unit has none
};

// Each list has a space before and after every entry. Months and years have no fixed length in seconds.
constexpr KnownUnit known_units[]{
    {" m ", " meter metre ", ""},
    {" g ", " gram ", ""},
    {" s sec secs ", " second sec ", ""},
    {" K °K ", " kelvin degk degreek degreesk degreekelvin degreeskelvin ", ""},
    {" °C C ℃ ", " celsius degc degreec degreesc degreecelsius degreescelsius centigrade ", ""},
    {" °F ", " fahrenheit degf degreef degreesf degreefahrenheit degreesfahrenheit ", ""},
    {" mol ", " mole ", ""},
    {" A ", " ampere ", ""},
    {" rad ", " radian ", ""},
    {" sr ", " steradian ", ""},
    {" eV ", " electronvolt ", ""},
    {" pc ", " parsec ", ""},
    {" ° ", " degree deg degreen degreesn degreenorth degreesnorth degreee degreese degreeeast degreeseast ", ""},
    {" mon ", " month ", ""},
    {" yr a ", " year yr ", "12 mon"},
    {" min ", " minute min ", "60 s"},
    {" h ", " hour hr ", "3600 s"},
    {" d D ", " day ", "86400 s"},
    {"", " week ", "7 d"},
    {"", " commonyear ", "365 d"},
    {" Hz ", " hertz ", "s-1"},
    {" N ", " newton ", "kg m s-2"},
    {" Pa ", " pascal ", "N m-2"},
    {" bar ", " bar ", "1e5 Pa"},
    {" mb hpa ", "", "hPa"},
    {" J ", " joule ", "N m"},
    {" W ", " watt ", "J/s"},
    {" V ", " volt ", "W/A"},
    {" L l ", " liter litre ", "dm3"},
    {" kt kts kn ", " knot ", "1852 m/h"},
    {"", " micron ", "um"},
    {" Å ", " angstrom ", "1e-10 m"},
    {" % ", " percent ", "0.01"},
    {" ppm ppmv ", "", "1e-6"},
    {" ppb ppbv ", "", "1e-9"},
    {" ~ ", " dimensionless unitless nondimensional fraction none ", "1"}};

struct UnitPrefix {
  std::string_view symbol;
  std::string_view name;
  long double factor;
};

constexpr UnitPrefix unit_prefixes[]{
    {"", "", 1},           {"T", "tera", 1e12L},  {"G", "giga", 1e9L},   {"M", "mega", 1e6L},   {"k", "kilo", 1e3L},
    {"h", "hecto", 1e2L},  {"d", "deci", 1e-1L},  {"c", "centi", 1e-2L}, {"m", "milli", 1e-3L}, {"u", "micro", 1e-6L},
    {"µ", "micro", 1e-6L}, {"μ", "micro", 1e-6L}, {"n", "nano", 1e-9L},  {"p", "pico", 1e-12L}};

// A factor times powers of base units.
struct UnitProduct {
  long double factor = 1;
  std::map<std::string, int> powers;

  void multiply(const UnitProduct& other, int power) {
    factor *= std::pow(other.factor, power);
    for (const auto& [base, own] : other.powers) {
      powers[base] += own * power;
      if (powers[base] == 0) powers.erase(base);
    }
  }
};

class UnitReader {
 public:
  // Nothing if the text is no product of units.
  static std::optional<UnitProduct> read(std::string_view text) {
    constexpr std::size_t longest = 256;
    if (text.size() > longest) return {};
    if (text == "-" || text == "(0 - 1)" || text == "0-1") return UnitProduct{};
    UnitReader reader(text);
    const UnitProduct product = reader.read_product(0);
    return reader.is_sound_ && reader.text_.is_at_end() ? std::optional(product) : std::nullopt;
  }

 private:
  explicit UnitReader(std::string_view text) : text_(text) {}

  static std::optional<UnitProduct> look_up(std::string_view word) {
    std::string name = lower_case(word);
    std::erase(name, '_');
    const auto has = [](std::string_view list, std::string_view entry, std::string_view prefix) {
      if (!entry.starts_with(prefix) || entry == prefix) return false;
      return list.find(' ' + std::string(entry.substr(prefix.size())) + ' ') != std::string_view::npos;
    };
    for (const UnitPrefix& prefix : unit_prefixes) {
      for (const KnownUnit& unit : known_units) {
        if (!has(unit.symbols, word, prefix.symbol) && !has(unit.names, name, prefix.name) &&
            !(name.ends_with('s') && has(unit.names, name.substr(0, name.size() - 1), prefix.name)))
          continue;
        UnitProduct found =
            unit.meaning.empty() ? UnitProduct{.powers = {{std::string(unit.symbols), 1}}} : read(unit.meaning).value();
        found.factor *= prefix.factor;
        return found;
      }
    }
    return {};
  }

  UnitProduct read_product(int depth) {
    UnitProduct product;
    for (text_.skip_spaces(); is_sound_ && !text_.is_at_end() && !text_.rest().starts_with(')'); text_.skip_spaces()) {
      const bool divides = text_.take("/") || text_.take("per ");
      if (!divides && !text_.take("·")) text_.take_one_of("*.");
      text_.skip_spaces();
      const UnitProduct factor = read_factor(depth);
      product.multiply(factor, divides ? -read_power() : read_power());
    }
    return product;
  }

  UnitProduct read_factor(int depth) {
    constexpr int deepest = 3;
    if (text_.take("(")) {
      is_sound_ &= depth < deepest;
      UnitProduct inner = read_product(depth + 1);
      is_sound_ &= text_.take(")");
      return inner;
    }
    if (text_.is_at_digit()) {
      double number = 0;
      const std::string_view rest = text_.rest();
      const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
      is_sound_ &= error == std::errc();
      text_.take_first(end - rest.data());
      return {.factor = number};
    }
    const std::string word = read_word(text_);
    is_sound_ &= !word.empty();
    // "degrees C" and "degrees north" are one unit each.
    if (TextCursor ahead = text_; lower_case(word).starts_with("deg") && ahead.skip_spaces()) {
      if (const auto both = look_up(word + read_word(ahead))) {
        text_ = ahead;
        return *both;
      }
    }
    if (const auto known = look_up(word)) return *known;
    // Case tells short symbols apart, but not words.
    std::string name = word.size() > 3 || word == "PSU" ? lower_case(word) : word;
    if (name.size() > 4 && name.ends_with('s')) name.pop_back();
    return {.powers = {{name, 1}}};
  }

  static std::string read_word(TextCursor& text) {
    std::size_t end = text.rest().find_first_of(" \t*./^()+-0123456789");
    for (const char* mark : {"·", "²", "³", "⁻"}) end = std::min(end, text.rest().find(mark));
    return std::string(text.take_first(end));
  }

  int read_power() {
    const bool is_announced = text_.take("^") || text_.take("**");
    const bool is_enclosed = is_announced && text_.take_one_of("({");
    const int sign = text_.take("-") || text_.take("⁻") ? -1 : 1;
    if (text_.take("¹")) return sign;
    if (text_.take("²")) return 2 * sign;
    if (text_.take("³")) return 3 * sign;
    text_.take("+");
    const std::string digits(text_.take_digits());
    is_sound_ &= digits.size() <= 2 && (!digits.empty() || (sign > 0 && !is_announced));
    if (is_enclosed) is_sound_ &= text_.take_one_of(")}");
    return is_sound_ && !digits.empty() ? sign * std::stoi(digits) : 1;
  }

  TextCursor text_;
  bool is_sound_ = true;
};

}  // namespace

bool declares_units(const std::string& units) {
  const std::string text = lower_case(units);
  return text.find_first_not_of(' ') != std::string::npos && text != "unknown" && text != "n/a" && text != "?";
}

std::optional<long double> conversion_factor(const std::string& from, const std::string& to) {
  if (from == to) return 1;
  // Each of thousands of files may ask about the same few texts.
  thread_local std::map<std::string, std::optional<UnitProduct>> known;
  if (known.size() > 64) known.clear();
  const auto product_of = [&](const std::string& text) -> const std::optional<UnitProduct>& {
    const auto [entry, is_new] = known.try_emplace(text);
    if (is_new) entry->second = UnitReader::read(text);
    return entry->second;
  };
  const auto& one = product_of(from);
  const auto& other = product_of(to);
  if (!one || !other || one->powers != other->powers) return {};
  return one->factor / other->factor;
}

bool units_agree(const std::string& one, const std::string& other) {
  if (one == other || !declares_units(one) || !declares_units(other)) return true;
  if (const auto scale = TimeScale::parse(one, "")) return scale == TimeScale::parse(other, "");
  const auto factor = conversion_factor(one, other);
  return factor && std::abs(*factor - 1) < 1e-12L;
}

std::string units_of_sum(const std::vector<std::string>& terms) {
  const auto is_as_first = [&](const std::string& units) {
    return declares_units(units) && !are_dates(units) && units_agree(terms.front(), units);
  };
  return !terms.empty() && std::ranges::all_of(terms, is_as_first) ? terms.front() : "";
}

}  // namespace shardrun
