#include "formats/plain/safetensors.hpp"

#include <boost/endian/arithmetic.hpp>
#include <nlohmann/json.hpp>

#include "core/printable.hpp"

namespace shardrun::plain {
namespace {

// Not the ordered kind, which takes quadratic time to parse.
using nlohmann::json;

constexpr Index length_bytes = 8;
constexpr std::uint64_t max_json_bytes = 100'000'000;  // the format's own limit

Error damaged(const File& file, const std::string& how) {
  return bad_input("{} has a damaged safetensors header: {}", file.name(), printable_line(how));
}

std::string header_text(const File& file) {
  if (file.size() < length_bytes) throw truncated_header(file.name());
  boost::endian::little_uint64_t stored{};
  file.read(&stored, length_bytes, 0);
  const std::uint64_t bytes = stored;
  if (bytes > max_json_bytes) throw damaged(file, fmt::format("it claims {} bytes", bytes));
  if (std::cmp_greater(bytes, file.size() - length_bytes)) throw truncated_header(file.name());
  std::string text(bytes, '\0');
  file.read(text.data(), std::ssize(text), length_bytes);
  return text;
}

// Nothing unless the tensor has such a list.
std::optional<Shape> counts_in(const json& tensor, const char* key) {
  const auto list = tensor.find(key);
  if (list == tensor.end() || !list->is_array()) return {};
  Shape counts;
  for (const json& count : *list) {
    if (!count.is_number_unsigned() || count.get<Index>() < 0) return {};
    counts.push_back(count.get<Index>());
  }
  return counts;
}

void set_type(Variable& variable, const std::string& code) {
  static constexpr std::array<std::string_view, type_names.size()> codes{"I8",  "I16", "I32", "I64", "U8",  "U16",
                                                                         "U32", "U64", "F16", "F32", "F64", "BF16"};
  const auto* found = std::ranges::find(codes, code == "BOOL" ? std::string_view("U8") : code);
  variable.is_boolean = code == "BOOL";
  if (found == codes.end()) {
    variable.unsupported_type = fmt::format("'{}'", printable_line(code.substr(0, 16)));
  } else {
    variable.values.type = static_cast<Type>(found - codes.begin());
  }
}

// The format allows neither gaps nor overlaps, which shows most damage to the offsets.
void check_coverage(const File& file, std::vector<Range> spans, Index bytes_after_header) {
  std::ranges::sort(spans, {}, [](Range span) { return std::pair(span.begin, span.end); });
  Index end = 0;
  for (const Range span : spans) {
    if (span.begin != end) throw damaged(file, fmt::format("its tensors overlap or leave a gap at offset {}", end));
    end = span.end;
  }
  if (end == bytes_after_header) return;
  throw bad_input("{} is {}: its header promises {} bytes of tensors, but {} follow", file.name(),
                  end > bytes_after_header ? "truncated" : "too long", end, bytes_after_header);
}

}  // namespace

bool looks_like_safetensors(std::string_view start) {
  return start.size() > length_bytes && start.substr(4, 5) == std::string_view("\0\0\0\0{", 5);
}

std::vector<Variable> read_safetensors(const File& file) {
  const std::string text = header_text(file);
  const Index data_offset = length_bytes + std::ssize(text);
  const json header = json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) throw damaged(file, "it is not a JSON object");

  std::vector<Variable> variables;
  std::vector<Range> spans;
  for (const auto& [name, tensor] : header.get_ref<const json::object_t&>()) {
    if (name == "__metadata__") continue;
    const auto shape = counts_in(tensor, "shape");
    const auto offsets = counts_in(tensor, "data_offsets");
    const auto code = tensor.find("dtype");
    if (!shape || !offsets || offsets->size() != 2 || offsets->front() > offsets->back() ||
        offsets->back() > no_index - data_offset || code == tensor.end() || !code->is_string())
      throw damaged(file, fmt::format("the tensor {} lacks a sound dtype, shape or data_offsets", name));
    check_shape(fmt::format("{}:/{}", file.name(), printable_line(name)), *shape);
    const Range span = spans.emplace_back(Range{offsets->front(), offsets->back()});
    Variable& variable = variables.emplace_back(
        Variable{.path = "/" + name,
                 .shape = *shape,
                 .values = {.offset = data_offset + span.begin, .is_swapped = is_big_endian_host}});
    set_type(variable, code->get_ref<const std::string&>());
    const Index needed = count_of(*shape) * size_of(variable.values.type);
    if (variable.unsupported_type.empty() && needed != span.size())
      throw damaged(file,
                    fmt::format("the shape of the tensor {} needs {} bytes, but it has {}", name, needed, span.size()));
  }
  check_coverage(file, std::move(spans), file.size() - data_offset);
  return variables;
}

}  // namespace shardrun::plain
