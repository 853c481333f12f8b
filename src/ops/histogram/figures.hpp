// What the HTML report shows of the output of histogram.
#pragma once

#include "report/figures.hpp"

namespace shardrun {

report::Figures histogram_figures(const report::Result& result);

}  // namespace shardrun
