#include "formats/text/text.hpp"

#include "formats/text/columns.hpp"
#include "formats/text/decimal_mark.hpp"
#include "formats/text/dialect.hpp"
#include "formats/text/lone_commas.hpp"
#include "formats/text/spool.hpp"
#include "formats/text/type_choice.hpp"

namespace shardrun::importing {
namespace {

class Table {
 public:
  Table(const std::string& file, const Request& request, const Dialect& dialect)
      : file_(file),
        request_(request),
        dialect_(dialect),
        columns_(request.columns, dialect.width, file),
        sources_(columns_.sources({0, columns_.size()})),
        decimal_(request.options.decimal, dialect.delimiter),
        commas_(file, request.options, dialect),
        type_(request.dtype),
        spool_(request.scratch_folder) {}

  void add(const Record& record) {
    if (record.line <= dialect_.last_heading_line) return;
    if (record.is_comment) return skip_comment(record);
    if (record.extent() > 0) return add_row(record);
    // Spreadsheets leave empty rows around a table. Within it, they keep the other rows in their places.
    const bool has_begun = rows_ > 0 || !dialect_.names.empty();
    if (record.fits(dialect_.width)) {
      ++(has_begun ? empty_rows_ : empty_rows_above_);
    } else if (has_begun) {
      ++blank_lines_;
    }
  }

  void finish(Sink& sink) {
    if (rows_ == 0) throw bad_input("{} holds no rows of numbers", file_);
    decimal_.finish();
    commas_.finish();
    Description description{type_.finish(), columns_.shape(rows_), type_.has_missing()};
    if (!dialect_.names.empty()) {
      for (const Index column : sources_) description.column_names.push_back(dialect_.names[column]);
    }
    for (const auto& [count, what] : {std::pair{dialect_.title_lines, "title lines"},
                                      {comments_, "comment lines"},
                                      {spacing_lines_, "blank lines between values"},
                                      {empty_rows_above_, "empty rows at the start"},
                                      {empty_rows_, "empty rows at the end"}}) {
      if (count > 0) sink.note(fmt::format("{}: {} left out: {}", file_, what, count));
    }
    if (blank_cells_ > 0) sink.note(fmt::format("{}: blank lines read as missing values: {}", file_, blank_cells_));
    if (commas_.may_be_decimal())
      sink.note(fmt::format("{}: read as two columns of integers; --decimal comma reads it as one column", file_));
    // Below a title or in a single column, nothing tells a header from a first row of words.
    if ((dialect_.width == 1 || dialect_.title_lines > 0) && !dialect_.names.empty())
      sink.note(fmt::format("{}: line {}, starting {}, is read as the header", file_, dialect_.last_heading_line,
                            excerpt(dialect_.names.front())));
    // A stray quote, such as a ditto mark, would swallow rows.
    if (first_long_row_ > 0)
      sink.note(fmt::format("{}: quotes join several lines into one row, first on line {}", file_, first_long_row_));
    if (type_.has_missing() && type_.has_nan())
      sink.note(fmt::format("{}: NaN marks the missing values, so the cells that say nan count as missing too", file_));
    sink.declare(description);
    spool_.drain(description.type, sink);
  }

 private:
  void add_row(const Record& record) {
    if (!record.fits(dialect_.width)) throw ragged(record);
    count_blank_lines();
    commas_.read(record);
    for (; empty_rows_ > 0; --empty_rows_, ++rows_) {
      type_.admit_missing();
      for (Index column = 0; column < columns_.size(); ++column) spool_.add({});
    }
    if (record.inner_lines > 0 && first_long_row_ == 0) first_long_row_ = record.line;
    for (const Index column : sources_) {
      const Place place{file_, record, column};
      const Cell cell = decimal_.read(place);
      if (cell.kind == Cell::text) throw not_numeric(place);
      spool_.add(type_.admit(cell, decimal_.plain(), place));
    }
    ++rows_;
  }

  // In a single column, a spreadsheet writes an empty cell as a blank line, and leaving it out would move the later
  // rows. Blank lines around a comment, or after every row, are only spacing.
  void count_blank_lines() {
    const Index lines = dialect_.width == 1 ? std::exchange(blank_lines_, 0) : 0;
    if (std::exchange(follows_comment_, false) || dialect_.is_double_spaced) {
      spacing_lines_ += lines;
    } else {
      blank_cells_ += lines;
      empty_rows_ += lines;
    }
  }

  // A row may start with # too, as a colour or a rank does.
  void skip_comment(const Record& record) {
    ++comments_;
    follows_comment_ = true;
    if (request_.options.comment || !record.fits(dialect_.width) || record.cells.front() == "#" ||
        record.text.starts_with("# "))
      return;
    const auto is_number = [&](std::string_view cell) { return decimal_.parse(cell).is_number(); };
    if (std::ranges::none_of(record.cells, is_number)) return;
    throw Place{file_, record, 0}.error("may start a comment or a row; say which with --comment '#' or --comment none");
  }

  Error ragged(const Record& record) const {
    std::string fix = "correct the line, or name the --delimiter";
    if (dialect_.delimiter == ',') fix += ", or give --decimal comma if that is what the commas are";
    if (rows_ == 0) fix += fmt::format("; --skip-lines {} leaves out a title", record.line);
    return bad_input("{}, line {}, column {}: {} has {} cells, but the table has {} columns; {}", file_, record.line,
                     std::min(record.size(), dialect_.width) + 1, excerpt(record.text), record.size(), dialect_.width,
                     fix);
  }

  Error not_numeric(const Place& place) const {
    std::string fix =
        fmt::format("correct it, or leave its column ({}, counted from 0) out of --columns", place.column);
    if (place.text().find_first_not_of("0123456789+-., ") == std::string_view::npos)
      fix += "; --decimal and --delimiter say how numbers are written";
    if (rows_ == 0 && dialect_.names.empty())
      fix += fmt::format("; give --header yes if this is the header, or --skip-lines {} if it is a title",
                         place.record.line);
    return place.error("is not a number; " + fix);
  }

  const std::string& file_;
  const Request& request_;
  const Dialect& dialect_;
  Columns columns_;
  std::vector<Index> sources_;
  DecimalMark decimal_;
  LoneCommas commas_;
  TypeChoice type_;
  Spool spool_;
  Index rows_ = 0;
  Index empty_rows_ = 0;  // since the last row that held something
  Index empty_rows_above_ = 0;
  Index first_long_row_ = 0;  // the line of the first row that spans several
  Index comments_ = 0;
  bool follows_comment_ = false;  // since the last row
  Index blank_lines_ = 0;         // likewise
  Index blank_cells_ = 0;
  Index spacing_lines_ = 0;
};

}  // namespace

void convert_text(Source& source, const Request& request, Sink& sink) {
  TextReader reader(source);
  const Dialect dialect = find_dialect(reader, source.name(), request);
  Table table(source.name(), request, dialect);
  Record record;
  do {
    while (reader.cursor.take(record, dialect.delimiter, request.options)) table.add(record);
  } while (reader.extend());
  if (!reader.cursor.text.empty()) {
    reader.cursor.take(record, dialect.delimiter, request.options);
    throw Place{source.name(), record, record.size() - 1}.error("follows a quote that is never closed");
  }
  table.finish(sink);
}

}  // namespace shardrun::importing
