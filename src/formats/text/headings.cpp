#include "formats/text/headings.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <span>

#include "formats/text/cell.hpp"

namespace shardrun::importing {
namespace {

// Of the rows with the commonest number of cells, leaving out trailing delimiters.
Index width_of(std::span<const Line> rows, const Request& request) {
  std::map<Index, Index> counts;
  for (const Line& row : rows) ++counts[row.size()];
  const Index size = std::ranges::max_element(rows, {}, [&](const Line& row) { return counts[row.size()]; })->size();
  Index width = 0;
  for (const Line& row : rows) width = std::max(width, row.size() == size ? row.extent() : 0);
  for (const Range& range : request.columns) width = std::max(width, range.end <= size ? range.end : 0);
  return width;
}

std::vector<std::string> names_of(const Record& header, Index width) {
  std::vector<std::string> names(header.cells.begin(), header.cells.begin() + width);
  for (std::string& name : names) boost::replace_all(name, "\"\"", "\"");
  return names;
}

// The header that pandas gives columns without names: 0,1,2 or, with an index, ,0,1.
bool is_numbering(const Line& line) {
  const Index first = line.cells.front().empty() ? 1 : 0;
  for (Index column = first; column < line.size(); ++column) {
    if (line.cells[column] != std::to_string(column - first)) return false;
  }
  return line.size() > 2;
}

bool has_reals(const Line& row) { return row.reals > 0; }

// Whether a first row, which could be read as values, is unlike the rest in the ways that a header is.
bool may_be_header(const Line& first, std::span<const Line> rest) {
  for (Index column = 0; column < first.size(); ++column) {
    const auto has_word = [&](const Line& row) { return row.kind_at(column) == Cell::text; };
    const auto has_number = [&](const Line& row) { return Cell{row.kind_at(column)}.is_number(); };
    if (has_word(first) && std::ranges::none_of(rest, has_word) && std::ranges::any_of(rest, has_number)) return true;
  }
  const auto lacks_first = [](const Line& row) { return row.cells.front().empty(); };
  if (is_numbering(first)) return lacks_first(first) || std::ranges::any_of(rest, has_reals);
  // The empty corner above an index, beside names or the years of a pivot table.
  if (!lacks_first(first) || std::ranges::any_of(rest, lacks_first)) return false;
  if (first.numbers == 0) return first.has_words();
  return first.size() > 2 && first.numbers == first.size() - 1 && !has_reals(first) &&
         (std::ranges::any_of(rest, has_reals) || rest.front().kinds.front() == Cell::text);
}

// Such as 1.2.3, $5, -, about 7, #DIV/0! or full-width digits.
bool resembles_number(std::string_view cell) {
  const bool starts_with_digit = cell.find_first_of("0123456789") == cell.find_first_not_of("+-.$(<>~?");
  return starts_with_digit || cell.starts_with('#') || (cell >= "\uff10" && cell < "\uff1a") ||
         parse_cell(cell.substr(cell.rfind(' ') + 1)).is_number();
}

class Headings {
 public:
  Headings(const Sample& sample, char delimiter, const std::string& file, const Request& request)
      : sample_(sample), file_(file), request_(request), dialect_{delimiter} {}

  Dialect find() {
    const std::span lines(sample_.lines);
    if (lines.empty()) throw bad_input("{} holds no rows, or the first has a quote that is never closed", file_);
    const std::optional<bool> has_header = request_.options.has_header;
    const std::size_t above = has_header ? (*has_header ? 1 : 0) : count_lines_above_rows();
    const auto rows = lines.subspan(above);
    dialect_.width = rows.empty() ? lines.front().extent() : width_of(rows, request_);
    const auto are_neighbours = [](const Line& row, const Line& next) { return next.line == row.line + 1; };
    dialect_.is_double_spaced = rows.size() >= 4 && std::ranges::adjacent_find(rows, are_neighbours) == rows.end();
    if (above == 0) {
      if (has_header != false) take_names_from_comment();
      if (!has_header && dialect_.names.empty()) check_first_row(rows);
      return dialect_;
    }
    const Line& last = lines[above - 1];
    // Columns that have a name are there even if they are empty.
    if (!rows.empty() && last.extent() <= rows.front().size()) dialect_.width = std::max(dialect_.width, last.extent());
    if (last.fits(dialect_.width)) {
      if (!has_header) check_header(last);
      dialect_.names = names_of(last, dialect_.width);
    } else {
      check_title_without_header(last, rows);
      check_first_row(rows);
    }
    dialect_.last_heading_line = last.line;
    dialect_.title_lines = static_cast<Index>(above) - (dialect_.names.empty() ? 0 : 1);
    for (const Line& title : lines.first(dialect_.title_lines)) check_title(title);
    return dialect_;
  }

 private:
  // Where the headings are not plainly words, the rows start at the first number, and reading them names the cell.
  std::size_t count_lines_above_rows() const {
    const auto& lines = sample_.lines;
    auto first = std::ranges::find_if(lines, &Line::is_data);
    if (first == lines.end() || (first != lines.begin() && first[-1].numbers > 0))
      first = std::ranges::find_if(lines, [](const Line& line) { return line.numbers > 0; });
    if (first == lines.end() && lines.size() > 1) first = lines.begin() + 1;
    while (first != lines.begin() && first[-1].kept_words == 0 && first[-1].size() > first_kept_column()) --first;
    return first - lines.begin();
  }

  Index first_kept_column() const {
    return request_.columns.empty() ? 0 : std::ranges::min(request_.columns, {}, &Range::begin).begin;
  }

  Error doubt(const Line& line, std::string_view what) const {
    return bad_input("{}, line {}, column 1: {} {}", file_, line.line, excerpt(line.text), what);
  }

  void check_first_row(std::span<const Line> rows) const {
    if (rows.size() >= 2 && rows.front().kept_words == 0 && may_be_header(rows.front(), rows.subspan(1)))
      throw doubt(rows.front(), "may be a header or a row; say which with --header yes or --header no");
  }

  void check_header(const Line& header) const {
    for (Index column = 0; column < header.size(); ++column) {
      const std::string_view cell = header.cells[column];
      // Several cells such as "Run 1" are names.
      if (request_.keeps(column) && !resembles_number(dialect_.width == 1 ? cell : cell.substr(0, cell.find(' '))))
        return;
    }
    throw doubt(header,
                fmt::format("may be a header or a damaged row; correct it, or give --skip-lines {} --header yes",
                            header.line - 1));
  }

  void check_title_without_header(const Line& title, std::span<const Line> rows) const {
    if (request_.options.has_header || (title.extent() > 1 && dialect_.delimiter != blank)) {
      throw doubt(title,
                  fmt::format("has {} cells, but the rows have {}; correct it, or leave it out with --skip-lines {}",
                              title.size(), dialect_.width, title.line));
    }
    if (dialect_.delimiter == ',' && dialect_.width == 2 && std::ranges::none_of(rows, has_reals)) {
      throw doubt(title, fmt::format("may be the header of one column with decimal commas (--decimal comma) or a title "
                                     "above two columns (--skip-lines {})",
                                     title.line));
    }
  }

  void check_title(const Line& title) const {
    const bool is_full = dialect_.width > 1 && title.extent() == dialect_.width && dialect_.delimiter != blank;
    if (!is_full && !parse_cell(title.cells.front()).is_number()) return;
    throw doubt(title,
                fmt::format("may be a title, a header or a row; if it is a title, give --skip-lines {}", title.line));
  }

  // As NumPy's savetxt writes a header. Between blanks, any sentence would pass for one.
  void take_names_from_comment() {
    const Record& comment = sample_.top_comment;
    if (dialect_.delimiter == blank || dialect_.width < 2 || comment.extent() != dialect_.width) return;
    if (std::ranges::any_of(comment.cells, [](auto cell) { return parse_cell(cell).is_number(); })) return;
    dialect_.names = names_of(comment, dialect_.width);
    std::string& first = dialect_.names.front();
    first.erase(0, first.find_first_not_of(request_.options.comment.value_or("#") + ' '));
    dialect_.last_heading_line = comment.line;
  }

  const Sample& sample_;
  const std::string& file_;
  const Request& request_;
  Dialect dialect_;
};

}  // namespace

Dialect read_headings(const Sample& sample, char delimiter, const std::string& file, const Request& request) {
  return Headings(sample, delimiter, file, request).find();
}

}  // namespace shardrun::importing
