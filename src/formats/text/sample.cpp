#include "formats/text/sample.hpp"

#include "formats/text/decimal_mark.hpp"

namespace shardrun::importing {

Sample::Sample(Cursor cursor, char delimiter, const Request& request) {
  constexpr std::size_t most_lines = 1000;
  DecimalMark decimal(request.options.decimal, delimiter);
  for (Line line; lines.size() < most_lines && cursor.take(line, delimiter, request.options); line = {}) {
    if (line.is_comment && lines.empty()) top_comment = static_cast<const Record&>(line);
    if (line.is_comment || line.extent() == 0) continue;
    for (Index column = 0; column < line.size(); ++column) {
      const Cell cell = decimal.parse(line.cells[column]);
      line.kinds.push_back(cell.kind);
      line.numbers += cell.is_number() ? 1 : 0;
      line.reals += cell.kind == Cell::real ? 1 : 0;
      line.kept_words += cell.kind == Cell::text && request.keeps(column) ? 1 : 0;
    }
    numbers += line.numbers;
    rows += line.numbers > 0 ? 1 : 0;
    split_rows += line.numbers > 0 && line.size() > 1 ? 1 : 0;
    lines.push_back(line);
  }
}

}  // namespace shardrun::importing
