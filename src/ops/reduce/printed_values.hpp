// Results with a value for each cell, as JSON and as a table for people.
#pragma once

#include "ops/reduce/cell_results.hpp"

namespace shardrun {

// More values than this in a data set go only to the file.
inline constexpr Index most_printed_values = 1 << 16;

// Formatting more values than this takes longer than computing them, so it is done only for --json or without an
// output file. The output's attribute `result` never holds more.
inline constexpr Index most_summarized_values = 256;

// Nested lists in the data set's shape. Where the empty cells are not known, every fill value is taken for undefined.
Json json_values(const DatasetSpec& spec, const std::vector<std::int64_t>& words,
                 const std::optional<EmptyCells>& empty_cells);

// Adds `kept_axes` to a report: the number and name of each, and its coordinate if the result lists its values.
void describe_kept_axes(const cells::Reduction& reduction, Json& report);

// A line for each cell and a column for each list of the result. The table is cut short if the output holds it.
std::string cell_table(const Step& step, const CellOptions& options, const Json& result, const Json& kept_axes);

}  // namespace shardrun
