#include "report/page.hpp"

#include <fmt/ranges.h>

#include "report/image.hpp"
#include "report/plot.hpp"
#include "report/style.hpp"
#include "storage/file_names.hpp"

namespace shardrun::report {
namespace {

constexpr Index first_files_listed = 16;
constexpr Index last_files_listed = 4;
constexpr std::size_t most_operands = 8;

std::string command_line(const Result& result) {
  const Cells operands = result.texts("operands");
  std::string line = "shardrun " + result.command();
  for (std::size_t i = 0; i < std::min(operands.size(), most_operands); ++i)
    line += fmt::format(" {}", shell_word(operands[i]));
  if (operands.size() > most_operands) line += fmt::format(" and {} more", operands.size() - most_operands);
  // The table of options has them all, but without these the line would describe another result.
  for (const char* name : {"expr", "where", "axis", "by", "weights"}) {
    const std::string value = result.option(name);
    if (!value.empty() && value != "all") line += fmt::format(" --{} {}", name, shell_word(value));
  }
  return escaped(line);
}

std::string inputs_figure(const Result& result) {
  const Cells files = result.texts("input_files");
  const auto row_counts = result.integers("input_rows");
  result.require(files.size() == row_counts.size(), "input_files and input_rows differ in length");
  if (files.empty()) return "";
  const Range hidden{first_files_listed, std::ssize(files) - last_files_listed};
  std::vector<Cells> rows;
  for (Index i = 0; i < std::ssize(files); ++i) {
    if (!hidden.contains(i)) rows.push_back({escaped(files[i]), grouped(row_counts[i])});
    if (hidden.contains(i) && i == hidden.begin) {
      rows.push_back({"… " + counted(hidden.size(), "more file"),
                      grouped(std::reduce(row_counts.begin() + hidden.begin, row_counts.begin() + hidden.end))});
    }
  }
  return figure_html(
      "inputs", "Inputs", table_html("names", {"file", "rows"}, rows),
      fmt::format("{} read, each with its rows before any selection.", counted(std::ssize(files), "data set")));
}

std::string options_figure(const Result& result) {
  std::vector<Cells> rows;
  for (const auto& [name, value] : result.options()) rows.push_back({escaped(name), escaped(value)});
  return figure_html("options", "Options", table_html("names", {"option", "value"}, rows),
                     "Those that shape the result, defaults included.");
}

// The style sheet has the first colours, which it adapts to a dark page.
std::string further_colours() {
  const Palette palette = category_palette(colour_count);
  std::string rules;
  for (Index i = colours_in_style_sheet; i < colour_count; ++i)
    rules += fmt::format(".{} {{ color: {} }}\n", colour_class(i), css_of(palette[i]));
  return rules;
}

}  // namespace

std::string section_html(std::size_t number, const Result& result, const Figures& figures) {
  Facts values = figures.shows_stored_values ? result.values() : Facts{};
  for (const auto& fact : figures.values) {
    if (std::ranges::count(values, fact.first, &Facts::value_type::first) == 0) values.push_back(fact);
  }
  std::string warnings;
  for (const std::string& text : figures.warnings)
    warnings += fmt::format("<p class=\"warning\">Note: {}.</p>\n", escaped(text));
  return fmt::format(R"(<section id="result{}">
<h2>{}</h2>
<p class="origin"><code>{}</code> · version {}</p>
{}{}<div class="figures">
{}{}{}<div>
{}{}</div></div>
</section>
)",
                     number, escaped(result.file()), command_line(result), escaped(result.text("program_version")),
                     facts_html(values), warnings, figures.plots, figures.tables, time_figure(result),
                     options_figure(result), inputs_figure(result));
}

std::string page_html(const Cells& files, std::string_view sections) {
  std::string links;
  for (std::size_t i = 0; i < files.size(); ++i)
    links += fmt::format("<a href=\"#result{}\">{}</a>\n", i, escaped(files[i]));
  const bool is_single = files.size() == 1;
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8"/>
<meta name="viewport" content="width=device-width, initial-scale=1"/>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'"/>
<title>{} · shardrun report</title>
<style>{}{}</style>
</head>
<body>
<header><h1>shardrun report</h1>{}</header>
{}</body>
</html>
)",
                     is_single ? escaped(files.front()) : counted(std::ssize(files), "result"), style_sheet,
                     further_colours(), is_single ? "" : "<nav>" + links + "</nav>", sections);
}

}  // namespace shardrun::report
