// What the HTML report shows of the output of reduce.
#pragma once

#include "report/figures.hpp"

namespace shardrun {

report::Figures reduce_figures(const report::Result& result);

}  // namespace shardrun
