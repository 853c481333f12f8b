#include "formats/plain/npy.hpp"

#include <boost/locale/encoding_utf.hpp>
#include <charconv>

#include "core/printable.hpp"

namespace shardrun::plain {
namespace {

constexpr Index max_header_bytes = 1 << 20;
constexpr Index max_element_bytes = Index{1} << 40;
constexpr int max_nesting = 32;

// `code` is NumPy's, without the byte order.
std::optional<Type> type_of(std::string_view code) {
  static constexpr std::array<std::string_view, 11> codes{"i1", "i2", "i4", "i8", "u1", "u2",
                                                          "u4", "u8", "f2", "f4", "f8"};
  const auto* found = std::ranges::find(codes, code == "b1" ? "u1" : code);
  return found == codes.end() ? std::nullopt : std::optional(static_cast<Type>(found - codes.begin()));
}

Error unreadable_type(const std::string& name, std::string_view code) {
  std::string what = fmt::format("values of type '{}'", printable_line(code.substr(0, 16)));
  if (code.starts_with('O')) what = "Python objects";
  if (code.starts_with('c')) what = "complex numbers";
  if (code == "V2") what = "raw pairs of bytes, without the byte order that marks ml_dtypes' bfloat16";
  return bad_input("{} holds {}; save an array of integers, bool, float16, bfloat16, float32 or float64", name, what);
}

std::string utf8_of_latin1(std::string_view text) {
  const std::vector<unsigned char> code_points(text.begin(), text.end());
  return boost::locale::conv::utf_to_utf<char>(std::wstring(code_points.begin(), code_points.end()));
}

// Parses the header, which is a Python dict, by recursive descent.
class DictParser {
 public:
  DictParser(const std::string& name, std::string_view text) : name_(name), rest_(text) {}

  NpyHeader parse() {
    NpyHeader header;
    bool has_type = false;
    bool has_order = false;
    bool has_shape = false;
    sequence("{", "}", [&] {
      const std::string key = string();
      require(take(":"));
      if (key == "descr") {
        require(!std::exchange(has_type, true));
        element_type(header);
      } else if (key == "fortran_order") {
        header.is_fortran = take("True");
        require(!std::exchange(has_order, true) && (header.is_fortran || take("False")));
      } else {
        require(key == "shape" && !std::exchange(has_shape, true));
        header.shape = shape();
      }
    });
    skip_blanks();
    require(has_type && has_order && has_shape && rest_.empty());
    return header;
  }

 private:
  void require(bool is_sound) const {
    if (!is_sound) throw bad_input("{} has a damaged .npy header", name_);
  }

  void skip_blanks() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \n"), rest_.size())); }

  bool is_next(std::string_view token) {
    skip_blanks();
    return rest_.starts_with(token);
  }

  bool take(std::string_view token) {
    if (!is_next(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void sequence(std::string_view open, std::string_view close, const std::function<void()>& item) {
    require(take(open));
    while (!take(close)) {
      item();
      require(take(",") || is_next(close));
    }
  }

  // Escapes of characters that cannot be printed stay as they are spelt.
  std::string string() {
    take("u");  // Python 2
    const char quote = is_next("'") ? '\'' : '"';
    require(take({&quote, 1}));
    std::string text;
    for (; !rest_.starts_with(quote); rest_.remove_prefix(1)) {
      require(rest_.size() > 1);
      if (rest_[0] == '\\' && (rest_[1] == '\\' || rest_[1] == quote)) rest_.remove_prefix(1);
      text += rest_.front();
    }
    rest_.remove_prefix(1);
    return text;
  }

  Shape shape() {
    Shape lengths;
    sequence("(", ")", [&] {
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), lengths.emplace_back());
      require(error == std::errc{});
      rest_.remove_prefix(end - rest_.data());
      take("L");  // Python 2
    });
    check_shape(name_, lengths);
    return lengths;
  }

  // Reads a type such as '<f4' into the field, and returns it without the byte order.
  std::string type_code(NpyField& field) {
    std::string code = string();
    field.is_swapped = code.starts_with(is_big_endian_host ? '<' : '>');
    // NumPy gives raw bytes no byte order. Only ml_dtypes' bfloat16 is saved with one.
    const bool is_bfloat16 = code == "<V2" || code == ">V2";
    if (code.find_first_of("<>|=") == 0) code.erase(0, 1);
    field.type = is_bfloat16 ? Type::bf16 : type_of(code);
    field.is_boolean = code == "b1";
    return code;
  }

  Index bytes_of(std::string_view code) const {
    // With one member of objects, the whole array is a pickle.
    if (code.starts_with('O')) throw unreadable_type(name_, code);
    std::uint32_t size = 0;
    require(!code.empty() && std::from_chars(code.data() + 1, code.data() + code.size(), size).ec == std::errc{});
    return Index{size} * (code.starts_with('U') ? 4 : 1);
  }

  // A list of (name, type) or (name, type, shape), in which padding has no name. Returns the size of a record.
  Index members(std::vector<NpyField>& fields, int depth) {
    require(depth < max_nesting);
    Index record_bytes = 0;
    sequence("[", "]", [&] {
      NpyField field{.offset = record_bytes};
      require(take("("));
      const auto read_name = [&] { field.name = string(); };
      is_next("(") ? sequence("(", ")", read_name) : read_name();  // a title may come before the name
      require(take(","));
      std::vector<NpyField> nested;
      const Index value_bytes = is_next("[") ? members(nested, depth + 1) : bytes_of(type_code(field));
      if (take(",") && is_next("(")) field.shape = shape();
      require(take(")") && Int128{value_bytes} * count_of(field.shape) <= max_element_bytes - record_bytes);
      record_bytes += value_bytes * count_of(field.shape);
      if (!field.name.empty()) fields.push_back(std::move(field));
    });
    return record_bytes;
  }

  void element_type(NpyHeader& header) {
    header.is_structured = is_next("[");
    if (header.is_structured) {
      header.element_bytes = members(header.fields, 0);
      return;
    }
    NpyField& field = header.fields.emplace_back();
    const std::string code = type_code(field);
    if (!field.type) throw unreadable_type(name_, code);
    header.element_bytes = size_of(*field.type);
  }

  const std::string& name_;
  std::string_view rest_;
};

// A member's own axes are in C order, whatever the order of the records.
void step_over_other_members(const NpyHeader& header, const NpyField& field, Variable& variable) {
  PlainArray& values = variable.values;
  values.extent = {count_of(header.shape)};
  values.extent.insert(values.extent.end(), field.shape.begin(), field.shape.end());
  values.strides.assign(values.extent.size(), header.element_bytes);
  for (Index axis = std::ssize(field.shape), stride = size_of(values.type); axis > 0; stride *= values.extent[axis--])
    values.strides[axis] = stride;
  if (!variable.is_fortran) return;
  std::ranges::reverse(values.extent);
  std::ranges::reverse(values.strides);
}

}  // namespace

NpyHeader read_npy_header(const std::string& name, const std::function<std::string(Index bytes)>& read) {
  if (read(npy_magic.size()) != npy_magic) throw bad_input("{} is not a .npy file: it starts with other bytes", name);
  const int version = static_cast<unsigned char>(read(2).front());
  if (version < 1 || version > 3) throw bad_input("{} is .npy version {}, but only 1 to 3 are known", name, version);
  Index bytes = 0;
  for (int shift = 0; const unsigned char byte : read(version == 1 ? 2 : 4)) bytes |= Index{byte} << 8 * shift++;
  if (bytes > max_header_bytes) throw bad_input("{} has a damaged .npy header of {} bytes", name, bytes);
  const std::string text = version == 3 ? read(bytes) : utf8_of_latin1(read(bytes));
  return DictParser(name, text).parse();
}

std::vector<Variable> read_npy(const File& file) {
  const Index file_bytes = file.size();
  Index offset = 0;
  const NpyHeader header = read_npy_header(file.name(), [&](Index bytes) {
    if (bytes > file_bytes - offset) throw truncated_header(file.name());
    std::string text(bytes, '\0');
    file.read(text.data(), bytes, std::exchange(offset, offset + bytes));
    return text;
  });
  check_length(file.name(), header.shape, header.is_structured ? "structured" : name_of(*header.fields.front().type),
               header.element_bytes, file_bytes - offset);

  std::vector<Variable> variables;
  for (const NpyField& field : header.fields) {
    Variable& variable =
        variables.emplace_back(Variable{.path = unnamed_path + (header.is_structured ? "#" + field.name : ""),
                                        .shape = header.shape,
                                        .is_fortran = header.is_fortran && header.shape.size() > 1,
                                        .values = {.offset = offset + field.offset,
                                                   .type = field.type.value_or(Type::u8),
                                                   .is_swapped = field.is_swapped},
                                        .is_numeric = field.type.has_value(),
                                        .is_boolean = field.is_boolean});
    if (!header.is_structured || !variable.is_numeric) continue;
    variable.shape.insert(variable.shape.end(), field.shape.begin(), field.shape.end());
    check_shape(file.name(), variable.shape);
    step_over_other_members(header, field, variable);
  }
  return variables;
}

}  // namespace shardrun::plain
