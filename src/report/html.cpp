#include "report/html.hpp"

#include <fmt/ranges.h>

#include <boost/locale/utf.hpp>
#include <charconv>

namespace shardrun::report {

std::string escaped(std::string_view text) {
  namespace utf = boost::locale::utf;
  std::string html;
  while (!text.empty()) {
    auto end = text.begin();
    const utf::code_point letter = utf::utf_traits<char>::decode(end, text.end());
    if (!utf::is_valid_codepoint(letter) || letter < ' ' || letter == 0x7f) {
      html += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
      end = text.begin() + 1;
    } else if (letter == '&' || letter == '<' || letter == '>' || letter == '"') {
      html += fmt::format("&#{};", letter);
    } else {
      html.append(text.begin(), end);
    }
    text = {end, text.end()};
  }
  return html;
}

std::string shortened(std::string text) {
  constexpr std::size_t most_bytes = 48;
  if (text.size() <= most_bytes) return text;
  std::size_t end = most_bytes;
  while (end > 0 && boost::locale::utf::utf_traits<char>::is_trail(text[end])) --end;
  return text.substr(0, end) + "…";
}

std::string with_units(std::string_view title, std::string_view units_text) {
  return units_text.empty() ? std::string(title) : fmt::format("{} ({})", title, escaped(units_text));
}

std::string number_text(Number value, bool is_whole) {
  if (std::isnan(value)) return "nan";
  if (!is_whole) return fmt::to_string(static_cast<double>(value));
  return value < 0 ? fmt::to_string(static_cast<std::int64_t>(value))
                   : fmt::to_string(static_cast<std::uint64_t>(value));
}

std::string rounded(const std::string& text) {
  const std::string_view number = std::string_view(text).substr(0, text.find(' '));
  double value = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), value);
  if (error != std::errc{} || end != number.end() || number.find_first_of(".e") == std::string_view::npos) return text;
  // 1234568 reads better than 1.23457e+06.
  const bool is_in_millions = std::abs(value) >= 1e5 && std::abs(value) < 1e9;
  return fmt::format(fmt::runtime(is_in_millions ? "{:.0f}{}" : "{:.6g}{}"), value, text.substr(number.size()));
}

std::string grouped(Index count) { return fmt::to_string(fmt::group_digits(count)); }

std::string counted(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(count), noun, count == 1 ? "" : "s");
}

std::string facts_html(const Facts& texts) {
  std::string html;
  for (const auto& [name, value] : texts) {
    html += fmt::format(R"(<div><dt>{}</dt><dd title="{}">{}</dd></div>)", escaped(name), escaped(value),
                        escaped(rounded(value)));
  }
  return html.empty() ? "" : "<dl>" + html + "</dl>\n";
}

std::string table_html(std::string_view kind, const Cells& headings, const std::vector<Cells>& rows) {
  std::string html = fmt::format("<div class=\"scrolls\"><table class=\"{}\">\n<tr><th>{}</th></tr>\n", kind,
                                 fmt::join(headings, "</th><th>"));
  for (const Cells& cells : rows) html += fmt::format("<tr><td>{}</td></tr>\n", fmt::join(cells, "</td><td>"));
  return html + "</table></div>\n";
}

std::string figure_html(std::string_view kind, std::string_view title, std::string_view body,
                        std::string_view caption) {
  return fmt::format("<figure class=\"{}\"><h3>{}</h3>\n{}<figcaption>{}</figcaption></figure>\n", kind, title, body,
                     caption);
}

}  // namespace shardrun::report
