// Pieces of a page. All arguments are HTML already, except where they are called text.
#pragma once

#include <string>
#include <vector>

#include "kernels/portable.hpp"
#include "report/number.hpp"

namespace shardrun::report {

using Cells = std::vector<std::string>;
using Facts = std::vector<std::pair<std::string, std::string>>;

// Control characters and bytes that are not UTF-8 become \xNN.
std::string escaped(std::string_view text);
// Cuts a text that is too long for the title of a plot.
std::string shortened(std::string text);
std::string with_units(std::string_view title, std::string_view units_text);  // mean (K)

// With enough digits to parse back to the same bits.
std::string number_text(Number value, bool is_whole);
// A text that is a float, alone or before its units, with six significant digits. Any other stays as it is.
std::string rounded(const std::string& text);

std::string grouped(Index count);                         // 1,234
std::string counted(Index count, std::string_view noun);  // 1,234 rows

// Floats are rounded, and show all their digits when the pointer rests on them.
std::string facts_html(const Facts& texts);
std::string table_html(std::string_view kind, const Cells& headings, const std::vector<Cells>& rows);
std::string figure_html(std::string_view kind, std::string_view title, std::string_view body, std::string_view caption);

}  // namespace shardrun::report
