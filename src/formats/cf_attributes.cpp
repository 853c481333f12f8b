#include "formats/cf_attributes.hpp"

#include <fmt/ranges.h>

#include <iterator>
#include <set>
#include <sstream>

namespace shardrun {
namespace {

using Names = std::initializer_list<std::string_view>;

// These lists hold names as folded() gives them.
const Names fill_names{"fillvalue",       "fillvalues",       "missingvalue", "fmissingvalue", "missingdatavalue",
                       "nodata",          "nodatavalue",      "gdalnodata",   "badvalue",      "badvaluescaled",
                       "dataignorevalue", "codemissingvalue", "fillval",      "nodatavals",    "nodatavalues",
                       "invalidvalue",    "nullvalue",        "missingval",   "missval",       "badval"};
// These name a fill value too, but as often a flag or a count.
const Names doubtful_fill_names{"missing", "missingdata", "missingvalues", "fill", "blank", "undef"};
// What writers put in an attribute that their template has and their data does not need.
const Names words_for_nothing{"na", "none", "null", "notapplicable", "notavailable", "notused", "undefined"};
// Each writer has its own formula for these, so they are only named.
const Names other_scale_names{"slope",   "gain",        "conversion",    "conversionfactor",   "scale",
                              "scaling", "scalefactor", "scalingfactor", "multiplier",         "bscale",
                              "unitsi",  "sclslope",    "rescaleslope",  "cgsconversionfactor"};
const Names other_offset_names{"intercept", "offset", "addoffset", "bias", "bzero", "sclinter", "rescaleintercept"};

// HDF4's SDsetcal writes the first three. The others are left by the converters to HDF5 and netCDF-4.
const Names hdf4_marks{"calibratednt",   "scalefactorerr", "addoffseterr",
                       "hdf4objectname", "hdf4objecttype", "hdf4refnum"};

// In lower case, and without anything but letters and digits.
std::string folded(std::string_view name) {
  std::string letters;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0) letters += static_cast<char>(std::tolower(letter));
  }
  return letters;
}

bool is_among(Names names, const std::string& name) { return std::ranges::find(names, folded(name)) != names.end(); }

// The shortest decimal that a float of this type stands for, which is most likely what its writer typed.
std::string decimal_text(long double value, std::optional<Type> type) {
  if (type && !is_float(*type)) return fmt::format("{:.0f}", value);
  if (value == std::trunc(value) && std::abs(value) < (type ? 0x1p24L : 0x1p64L)) return fmt::format("{:.0f}", value);
  const Type kept = type.value_or(Type::f64);
  for (int digits = 1;; ++digits) {
    std::string text = fmt::format("{:.{}g}", value, digits);
    if (digits == 17 || rounded_to(kept, std::strtold(text.c_str(), nullptr)) == rounded_to(kept, value)) return text;
  }
}

std::string text_of(const AttributeNumbers& numbers) {
  constexpr std::size_t most = 4;
  std::vector<std::string> texts;
  for (const long double value : std::span(numbers.values).first(std::min(most, numbers.values.size())))
    texts.push_back(decimal_text(value, numbers.type));
  return fmt::format("{}{}", fmt::join(texts, ", "), numbers.values.size() > most ? ", ..." : "");
}

class CfReader {
 public:
  CfReader(const std::string& dataset_name, Type stored, const AttributeReader& own,
           std::span<const AttributeReader* const> groups)
      : dataset_name_(dataset_name), own_(own), groups_(groups), stored_(stored) {}

  Conventions read(bool is_netcdf) && {
    found_.is_unsigned = stored_ <= Type::i64 && folded(own_.text("_Unsigned")) == "true";
    if (found_.is_unsigned) stored_ = sized(Type::u8, size_of(stored_));
    read_fills();
    if (is_netcdf) add_default_fill();
    read_scale();
    read_valid_range();
    name_other_scales();
    return std::move(found_);
  }

 private:
  void refuse(const std::string& attribute, std::string_view what) {
    found_.refusal = fmt::format("the attribute {} of {} {}; --raw ignores it", attribute, dataset_name_, what);
  }

  // One of CF's own attributes, which cannot be passed over. Zero `expected` allows any number of values.
  AttributeNumbers required(const std::string& name, std::size_t expected) {
    const auto numbers = own_.numbers(name);
    if (!numbers && is_among(words_for_nothing, own_.text(name))) return {};
    if (!numbers) {
      refuse(name, "is not a number");
    } else if (expected != 0 && !numbers->values.empty() && numbers->values.size() != expected) {
      refuse(name, fmt::format("has {} values, not {}", numbers->values.size(), expected));
    } else {
      return *numbers;
    }
    return {};
  }

  // Formats without unsigned types write 65535 as -1, in the attribute or in the data.
  bool has_other_sign(const AttributeNumbers& numbers) const {
    if (found_.is_unsigned) return true;
    return numbers.type && !is_float(*numbers.type) && !is_float(stored_) && size_of(*numbers.type) == size_of(stored_);
  }

  // A float32 attribute of float64 data may mean the widened float32, or the decimal from which that was rounded.
  long double as_typed(long double value, const AttributeNumbers& numbers) const {
    const bool is_narrower =
        numbers.type && is_float(*numbers.type) && is_float(stored_) && size_of(*numbers.type) < size_of(stored_);
    return is_narrower ? std::strtold(decimal_text(value, numbers.type).c_str(), nullptr) : value;
  }

  // Float32 and C's %g both round the ends of a type's range, which are common fill values.
  std::vector<long double> limits_meant_by(long double value, const AttributeNumbers& numbers) const {
    std::vector<long double> limits;
    if (is_float(stored_)) {
      const long double limit = std::copysign(std::numeric_limits<float>::max(), value);
      if (std::abs(value / limit - 1) < 2e-6L && rounded_to(stored_, value) != limit) limits.push_back(limit);
    } else if (numbers.type == Type::f32 && std::isfinite(value)) {
      const long double end = std::ldexp(1.0L, static_cast<int>(8 * size_of(stored_)) - (is_unsigned(stored_) ? 0 : 1));
      for (const long double limit : {end - 1, 1 - end}) {
        if (limit != value && rounded_to(Type::f32, limit) == value) limits.push_back(limit);
      }
    }
    return limits;
  }

  void add_fill(const AttributeNumbers& numbers, const std::string& source) {
    if (numbers.values.empty()) return;
    for (const long double value : numbers.values) {
      const long double stored = has_other_sign(numbers) ? reinterpreted(value, stored_) : value;
      found_.absent.push_back(stored);
      std::vector<long double> twins = limits_meant_by(value, numbers);
      if (const long double typed = as_typed(value, numbers); std::isfinite(value) && typed != value)
        twins.push_back(typed);
      found_.absent.insert(found_.absent.end(), twins.begin(), twins.end());
      found_.extends_version_1 |= !twins.empty() || (std::isfinite(value) && stored != value && !found_.is_unsigned);
    }
    found_.missing_rules.push_back(fmt::format("{} ({})", text_of(numbers), source));
  }

  // Fill values are mostly negative or huge, or like 999 and 255.
  static bool may_be_count(const AttributeNumbers& numbers) {
    const auto is_count = [&](long double value) {
      const bool is_nines =
          value >= 99 && decimal_text(value, numbers.type).find_first_not_of('9') == std::string::npos;
      const bool is_all_ones = value == 255 || value == 32767 || value == 65535;
      return value >= 0 && value < 1e9L && !is_nines && !is_all_ones;
    };
    return std::ranges::any_of(numbers.values, is_count);
  }

  // An attribute of a group or of the file counts unless a nearer one has the same name.
  void read_fills() {
    for (const char* name : {"_FillValue", "missing_value"}) add_fill(required(name, 0), name);
    std::set<std::string> nearer;
    const auto read_from = [&](const AttributeReader& attributes, std::string_view whose) {
      std::set<std::string> here;
      for (const std::string& name : attributes.names()) {
        const bool is_doubtful = is_among(doubtful_fill_names, name);
        if (!(is_doubtful || is_among(fill_names, name)) || nearer.contains(folded(name))) continue;
        here.insert(folded(name));
        if (&attributes == &own_ && (name == "_FillValue" || name == "missing_value")) continue;
        const auto numbers = attributes.numbers(name);
        if (!numbers) {
          found_.not_applied.push_back(fmt::format("{}{} (not a number)", name, whose));
        } else if (numbers->is_enum || (is_doubtful && may_be_count(*numbers))) {
          found_.not_applied.push_back(
              fmt::format("{}{} = {} (perhaps a flag or a count)", name, whose, text_of(*numbers)));
        } else {
          add_fill(*numbers, fmt::format("{}{}", name, whose));
          found_.extends_version_1 = true;
        }
      }
      nearer.merge(here);
    };
    read_from(own_, "");
    for (const AttributeReader* group : groups_) read_from(*group, whose(*group));
  }

  std::string_view whose(const AttributeReader& group) const {
    return &group == groups_.back() ? " of the file" : " of its group";
  }

  void add_default_fill() {
    const auto fill = netcdf_default_fill(stored_);
    if (!fill || found_.is_unsigned || !required("_FillValue", 0).values.empty()) return;
    found_.absent.insert(found_.absent.begin(), *fill);
    found_.missing_rules.push_back(decimal_text(*fill, stored_) + " (netCDF's default fill)");
    found_.extends_version_1 |= !own_.has("_Netcdf4Coordinates");
  }

  bool comes_from_hdf4() const {
    const auto has_mark = [](const AttributeReader* attributes) {
      return std::ranges::any_of(attributes->names(), [&](const std::string& name) {
        // h4toh5 appends _GLOSDS to the names of a file's attributes.
        return is_among(hdf4_marks, name) || name.ends_with("_GLOSDS") ||
               (name == "HDFEOSVersion" && attributes->text(name).starts_with("HDFEOS_V2"));
      });
    };
    return has_mark(&own_) || std::ranges::any_of(groups_, has_mark);
  }

  void read_scale() {
    const auto scale = required("scale_factor", 1).values;
    const auto offset = required("add_offset", 1).values;
    found_.is_scaled = !scale.empty() || !offset.empty();
    if (!scale.empty()) found_.scale = static_cast<double>(scale.front());
    if (!offset.empty()) found_.offset = static_cast<double>(offset.front());
    // HDF4 defines the first formula, but many of its products follow the second.
    if (found_.offset != 0 && comes_from_hdf4()) {
      found_.refusal = fmt::format(
          "{} comes from HDF4, where add_offset may mean scale_factor * (stored - add_offset) or, as in CF, "
          "scale_factor * stored + add_offset; rewrite it with CF's attributes alone, or read the stored values with "
          "--raw",
          dataset_name_);
    }
  }

  void read_valid_range() {
    for (const std::string name : {"valid_range", "valid_min", "valid_max"}) {
      const AttributeNumbers numbers = required(name, name == "valid_range" ? 2 : 1);
      if (numbers.values.empty()) continue;
      const long double low = name == "valid_max" ? -infinity : numbers.values.front();
      const long double high = name == "valid_min" ? infinity : numbers.values.back();
      const bool is_unpacked = is_in_unpacked_units(numbers);
      const auto [least, greatest] = is_unpacked ? packed_bounds(low, high) : stored_bounds(low, high, numbers);
      // fmax and fmin pass over a bound that is NaN.
      found_.least = std::fmax(found_.least, least);
      found_.greatest = std::fmin(found_.greatest, greatest);
      found_.extends_version_1 |= is_unpacked || (!found_.is_unsigned && (least != low || greatest != high));
      const char* side = name == "valid_range" ? "outside" : (name == "valid_min" ? "below" : "above");
      found_.missing_rules.push_back(
          fmt::format("{} {} ({}{})", side, text_of(numbers), name, is_unpacked ? ", in unpacked units" : ""));
    }
  }

  bool is_in_unpacked_units(const AttributeNumbers& bounds) const {
    if (!found_.is_scaled || is_float(stored_) || found_.scale == 0) return false;
    return bounds.type ? is_float(*bounds.type) : bounds.is_spelled_as_float;
  }

  using Bounds = std::pair<long double, long double>;

  Bounds stored_bounds(long double low, long double high, const AttributeNumbers& numbers) const {
    if (found_.is_unsigned) return {reinterpreted(low, stored_), reinterpreted(high, stored_)};
    if (has_other_sign(numbers) && is_unsigned(stored_)) return {low, reinterpreted(high, stored_)};
    return {std::fmin(low, as_typed(low, numbers)), std::fmax(high, as_typed(high, numbers))};
  }

  // A value that was packed from the bound itself must stay valid, though the attributes are rounded to float32.
  Bounds packed_bounds(long double low, long double high) const {
    const auto packed = [&](long double bound, int outwards) {
      const long double rounding = (std::abs(bound) + std::abs(found_.offset)) * 0x1p-22L / std::abs(found_.scale);
      return (bound - found_.offset) / found_.scale + outwards * std::fmin(rounding, 0.5L);
    };
    if (found_.scale < 0) std::swap(low, high);
    return {packed(low, -1), packed(high, 1)};
  }

  void name_other_scales() {
    const auto name_in = [&](const AttributeReader& attributes, std::string_view whose) {
      for (const std::string& name : attributes.names()) {
        const bool is_scale = is_among(other_scale_names, name);
        const bool is_applied = &attributes == &own_ && (name == "scale_factor" || name == "add_offset");
        if (is_applied || (!is_scale && !is_among(other_offset_names, name))) continue;
        const auto numbers = attributes.numbers(name);
        const auto changes_values = [&](long double value) { return value != (is_scale ? 1 : 0); };
        if (numbers && std::ranges::any_of(numbers->values, changes_values))
          found_.not_applied.push_back(fmt::format("{}{} = {}", name, whose, text_of(*numbers)));
      }
    };
    name_in(own_, "");
    for (const AttributeReader* group : groups_) name_in(*group, whose(*group));
  }

  const std::string& dataset_name_;
  const AttributeReader& own_;
  std::span<const AttributeReader* const> groups_;
  Type stored_;
  Conventions found_;
};

}  // namespace

std::optional<long double> netcdf_default_fill(Type type) {
  switch (type) {
    case Type::i16: return -32767.0L;
    case Type::u16: return 65535.0L;
    case Type::i32: return -2147483647.0L;
    case Type::u32: return 4294967295.0L;
    case Type::i64: return -9223372036854775806.0L;
    case Type::u64: return 18446744073709551614.0L;
    case Type::f32:
    case Type::f64: return 0x1.ep122L;
    default: return {};
  }
}

bool has_units_of_time(const AttributeReader& attributes) {
  constexpr std::array durations{"days", "hours", "minutes", "seconds", "milliseconds", "microseconds", "nanoseconds"};
  const std::string units = attributes.text("units");
  return units.find(" since ") != std::string::npos || std::ranges::count(durations, units) > 0;
}

void declare_not_a_time(Conventions& conventions) {
  conventions.absent.push_back(std::numeric_limits<std::int64_t>::min());
  conventions.missing_rules.emplace_back("NaT");
  conventions.extends_version_1 = true;
}

Conventions read_cf_attributes(const std::string& dataset_name, Type stored, const AttributeReader& own,
                               std::span<const AttributeReader* const> groups, bool is_netcdf) {
  Conventions conventions = CfReader(dataset_name, stored, own, groups).read(is_netcdf);
  conventions.units = own.text("units");
  conventions.calendar = own.text("calendar");
  for (const char* name :
       {"standard_name", "long_name", "axis", "positive", "key", "key_path", "key_names", "flag_meanings"}) {
    if (std::string text = own.text(name); !text.empty()) conventions.descriptions[name] = std::move(text);
  }
  // Without it, xarray takes durations for plain numbers.
  if (std::string type = own.text("dtype"); type.starts_with("timedelta64"))
    conventions.descriptions["dtype"] = std::move(type);
  const auto add_words = [&](const char* name, std::vector<std::string>& words) {
    std::istringstream text(own.text(name));
    words.insert(words.end(), std::istream_iterator<std::string>(text), {});
  };
  add_words("coordinates", conventions.auxiliaries);
  for (const char* name : {"bounds", "climatology", "grid_mapping"}) add_words(name, conventions.companions);
  conventions.is_boolean = own.text("dtype") == "bool";  // as xarray marks it
  return conventions;
}

}  // namespace shardrun
