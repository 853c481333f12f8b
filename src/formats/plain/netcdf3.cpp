#include "formats/plain/netcdf3.hpp"

#include <map>

#include "core/printable.hpp"
#include "formats/cf_attributes.hpp"

namespace shardrun::plain {
namespace {

enum class ListTag : std::uint8_t { dimensions = 10, variables = 11, attributes = 12 };

// The count of records in a file whose writer could not go back to its header.
constexpr Index streaming = -1;

Index padded(Index bytes) { return round_up(bytes, 4); }

// The values of an attribute or a variable.
struct Values {
  PlainArray array;
  bool is_text = false;
  Index count = 0;  // in one record, for a record variable

  Index bytes() const { return count * size_of(array.type); }
};

// Values are read when they are asked for, since few ever are.
class AttributeList final : public AttributeReader {
 public:
  explicit AttributeList(const File& file) : file_(file) {}

  void add(const std::string& name, const Values& values) {
    if (values_.emplace(name, values).second) names_.push_back(name);
  }

  const std::vector<std::string>& names() const override { return names_; }

  std::string text(const std::string& name) const override {
    const auto found = values_.find(name);
    if (found == values_.end() || !found->second.is_text) return "";
    std::string text(found->second.count, '\0');
    found->second.array.read(file_, Region::flat({0, std::ssize(text)}), text.data());
    return text.substr(0, text.find('\0'));
  }

  std::optional<AttributeNumbers> numbers(const std::string& name) const override {
    AttributeNumbers numbers;
    const auto found = values_.find(name);
    if (found == values_.end()) return numbers;
    const Values& stored = found->second;
    if (stored.is_text) return append_numbers(text(name), numbers) ? std::optional(numbers) : std::nullopt;
    numbers.type = stored.array.type;
    with_type(stored.array.type, [&]<class T>(T) {
      std::vector<T> values(stored.count);
      stored.array.read(file_, Region::flat({0, stored.count}), values.data());
      numbers.values.assign(values.begin(), values.end());
    });
    return numbers;
  }

 private:
  const File& file_;
  std::vector<std::string> names_;
  std::map<std::string, Values> values_;
};

// Reads the fields of the header in turn. All are big-endian, and padded to four bytes.
class HeaderCursor {
 public:
  explicit HeaderCursor(const File& file) : file_(file), file_bytes_(file.size()) {
    variant_ = static_cast<unsigned char>(take(4).back());
    if (variant_ != 1 && variant_ != 2 && variant_ != 5)
      throw bad_input("{} is netCDF-3 of variant {}, but only 1, 2 and 5 are known", file.name(), variant_);
  }

  Index position() const { return position_; }

  Error damaged(const std::string& how) const {
    return bad_input("{} has a damaged netCDF-3 header: {}", file_.name(), printable_line(how));
  }

  Index record_count() {
    const Index records = integer(count_bytes());
    return records == (variant_ == 5 ? -1 : Index{0xffff'ffff}) ? streaming : non_negative(records);
  }
  Index count() { return non_negative(integer(count_bytes())); }
  Index offset() { return non_negative(integer(variant_ == 1 ? 4 : 8)); }
  void skip_count() { take(count_bytes()); }

  Index list_length(ListTag expected) {
    const Index tag = integer(4);
    const Index length = count();
    if (tag != static_cast<Index>(expected) && (tag != 0 || length != 0))
      throw damaged(fmt::format("a list before byte {} has the tag {}", position_, tag));
    return length;
  }

  std::string name() {
    constexpr Index max_name_bytes = 1024;  // four times what netCDF writes
    const Index bytes = count();
    if (bytes == 0 || bytes > max_name_bytes)
      throw damaged(fmt::format("the name at byte {} claims {} bytes", position_, bytes));
    const std::string_view text = take(padded(bytes)).substr(0, bytes);
    return std::string(text.substr(0, text.find('\0')));
  }

  Values type() {
    using enum Type;
    static constexpr std::array types{i8, u8, i16, i32, f32, f64, u8, u16, u32, i64, u64};
    constexpr Index text_code = 2;
    const Index code = integer(4);
    if (code < 1 || code > std::ssize(types))
      throw damaged(fmt::format("the type {} before byte {} is unknown", code, position_));
    return {.array = {.type = types.at(code - 1), .is_swapped = !is_big_endian_host}, .is_text = code == text_code};
  }

  std::shared_ptr<const AttributeList> attributes() {
    auto list = std::make_shared<AttributeList>(file_);
    for (Index left = list_length(ListTag::attributes); left > 0; --left) {
      const std::string attribute = name();
      Values values = type();
      values.count = count();
      values.array.offset = position_;
      if (values.count > (file_bytes_ - position_) / size_of(values.array.type)) throw truncated_header(file_.name());
      position_ += padded(values.bytes());
      list->add(attribute, values);
    }
    return list;
  }

 private:
  Index count_bytes() const { return variant_ == 5 ? 8 : 4; }

  Index non_negative(Index value) const {
    if (value < 0) throw damaged(fmt::format("the size before byte {} is negative", position_));
    return value;
  }

  Index integer(Index bytes) {
    std::uint64_t value = 0;
    for (const unsigned char byte : take(bytes)) value = value << 8 | byte;
    return static_cast<Index>(value);
  }

  std::string_view take(Index bytes) {
    constexpr Index buffer_bytes = 8192;
    if (bytes > file_bytes_ - position_) throw truncated_header(file_.name());
    if (position_ + bytes > buffer_start_ + std::ssize(buffer_)) {
      buffer_start_ = position_;
      buffer_.resize(std::min(buffer_bytes, file_bytes_ - position_));
      file_.read(buffer_.data(), std::ssize(buffer_), buffer_start_);
    }
    return std::string_view(buffer_).substr(std::exchange(position_, position_ + bytes) - buffer_start_, bytes);
  }

  const File& file_;
  Index file_bytes_;
  int variant_ = 0;
  Index position_ = 0;
  std::string buffer_;
  Index buffer_start_ = 0;
};

class HeaderParser {
 public:
  explicit HeaderParser(const File& file) : file_(file), file_bytes_(file.size()), cursor_(file) {}

  std::vector<Variable> parse() && {
    const Index records = cursor_.record_count();
    for (Index left = cursor_.list_length(ListTag::dimensions); left > 0; --left)
      dimensions_.push_back({.name = cursor_.name(), .length = cursor_.count()});
    file_attributes_ = cursor_.attributes();
    for (Index left = cursor_.list_length(ListTag::variables); left > 0; --left) read_variable();
    fixed_.push_back({.bytes = {0, cursor_.position()}, .name = "the header"});
    if (!in_record_.empty()) lay_out_records(records);
    check_spans(fixed_);
    return std::move(variables_);
  }

 private:
  struct Dimension {
    std::string name;
    Index length = 0;  // zero for the unlimited one
  };

  // The bytes that something takes in the file, or in its first record.
  struct Span {
    Range bytes;
    std::string name;
    std::size_t variable = 0;
  };

  void read_variable() {
    Variable variable{.path = fmt::format("/{}", cursor_.name())};
    const std::string name = file_.name() + ":" + printable_line(variable.path);
    for (Index left = cursor_.count(); left > 0; --left) {
      const Index id = cursor_.count();
      if (id >= std::ssize(dimensions_) || (dimensions_[id].length == 0 && !variable.shape.empty()))
        throw cursor_.damaged(fmt::format("{} has an impossible dimension", variable.path));
      variable.shape.push_back(dimensions_[id].length);
      variable.dimension_names.push_back(dimensions_[id].name);
      check_shape(name, variable.shape);
    }
    const auto attributes = cursor_.attributes();
    Values values = cursor_.type();
    cursor_.skip_count();  // of its bytes, which is wrong from 4 GiB on
    const Index begin = values.array.offset = cursor_.offset();
    const bool has_records = rows_of(variable.shape) == 0;
    values.count = has_records ? columns_of(variable.shape) : count_of(variable.shape);
    if (begin > no_index / 2) throw cursor_.damaged(fmt::format("{} has an impossible offset", variable.path));
    (has_records ? in_record_ : fixed_).push_back({{begin, begin + values.bytes()}, variable.path, variables_.size()});

    variable.values = values.array;
    variable.is_numeric = !values.is_text;
    variable.read_conventions = [attributes, outer = file_attributes_,
                                 type = values.array.type](const std::string& label) {
      const std::array<const AttributeReader*, 1> groups{outer.get()};
      return read_cf_attributes(label, type, *attributes, groups, /*is_netcdf=*/true);
    };
    variables_.push_back(std::move(variable));
  }

  // A record holds one row of each variable that has the unlimited dimension.
  void lay_out_records(Index records) {
    Int128 record_bytes = 0;
    Range first_record = in_record_.front().bytes;
    for (const Span& row : in_record_) {
      // The rows of a lone variable are not padded.
      record_bytes += in_record_.size() == 1 ? row.bytes.size() : padded(row.bytes.size());
      first_record = {std::min(first_record.begin, row.bytes.begin), std::max(first_record.end, row.bytes.end)};
    }
    if (records == streaming) {
      // Rounding up lets a last record that is cut short show as such.
      records =
          static_cast<Index>((std::max<Index>(file_bytes_ - first_record.begin, 0) + record_bytes - 1) / record_bytes);
    }
    if (records == 0) return;
    if (first_record.size() > record_bytes) throw cursor_.damaged("its record variables do not fit in a record");
    check_spans(in_record_);
    if (record_bytes > no_index || first_record.end + (records - 1) * record_bytes > file_bytes_) {
      throw bad_input(
          "{} is truncated: its header promises {} records of {} bytes from byte {} on, but it has {} bytes",
          file_.name(), records, record_bytes, first_record.begin, file_bytes_);
    }
    const auto stride = static_cast<Index>(record_bytes);
    fixed_.push_back({.bytes = {first_record.begin, first_record.end + (records - 1) * stride}, .name = "the records"});
    for (const Span& row : in_record_) {
      Variable& variable = variables_[row.variable];
      variable.shape.front() = records;
      check_shape(file_.name(), variable.shape);
      variable.values.extent = {records, columns_of(variable.shape)};
      variable.values.strides = {stride, size_of(variable.values.type)};
    }
  }

  // Throws unless they lie within the file, and apart.
  void check_spans(std::vector<Span>& spans) const {
    std::ranges::sort(spans, {}, [](const Span& span) { return span.bytes.begin; });
    for (const Span* previous = nullptr; const Span& span : spans) {
      if (span.bytes.end > file_bytes_) {
        throw bad_input("{} is truncated: its header promises {} up to byte {}, but it has {} bytes", file_.name(),
                        printable_line(span.name), span.bytes.end, file_bytes_);
      }
      if (previous != nullptr && previous->bytes.end > span.bytes.begin)
        throw cursor_.damaged(fmt::format("{} and {} overlap", previous->name, span.name));
      previous = &span;
    }
  }

  const File& file_;
  Index file_bytes_;
  HeaderCursor cursor_;
  std::vector<Dimension> dimensions_;
  std::shared_ptr<const AttributeList> file_attributes_;
  std::vector<Variable> variables_;
  std::vector<Span> fixed_;
  std::vector<Span> in_record_;
};

}  // namespace

std::vector<Variable> read_netcdf3(const File& file) { return HeaderParser(file).parse(); }

}  // namespace shardrun::plain
