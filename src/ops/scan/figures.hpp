// What the HTML report shows of the output of scan.
#pragma once

#include "report/figures.hpp"

namespace shardrun {

report::Figures scan_figures(const report::Result& result);

}  // namespace shardrun
