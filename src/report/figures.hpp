// What a page shows of one result, and the figures that several operations have.
#pragma once

#include "report/result.hpp"

namespace shardrun::report {

struct Figures {
  Facts values;
  Cells warnings;                   // text
  std::string plots;                // HTML
  std::string tables;               // HTML
  bool shows_stored_values = true;  // whether `values` follow those of the attribute `result`, or replace them
};

Figures no_figures(const Result& result);
// A histogram of a data set, and its curves or maps. `subject` names the values in the plural.
Figures spread_figures(const Result& result, const char* dataset, std::string_view subject, const std::string& x_title);

std::string time_figure(const Result& result);

}  // namespace shardrun::report
