// One self-contained HTML page from result files.
#pragma once

#include <string>
#include <vector>

#include "kernels/portable.hpp"
#include "report/figures.hpp"

namespace shardrun::report {

struct Written {
  std::vector<std::string> results;
  std::vector<std::string> warnings;  // which the page shows too
  Index bytes = 0;
};

// An operand is a path, a glob or @list.
Written write_page(const std::vector<std::string>& operands, const std::string& page, bool may_replace,
                   Figures (*figures_of)(const Result&));

}  // namespace shardrun::report
