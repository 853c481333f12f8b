// Draws an array in the way that suits its axes: as a curve, a few curves, a map or a few maps.
#pragma once

#include "report/maps.hpp"
#include "report/plot.hpp"

namespace shardrun::report {

// `axes` may leave out some of the array's, and `first` is then where the part that is drawn starts. The title is
// followed by the names of the axes. An array without values has no figure.
std::string array_figure(const Array& array, std::vector<Positions> axes, std::string_view title, MapStyle style = {},
                         Index first = 0);

// A curve along one axis for each of up to `most` layers of the others.
std::string curves_figure(const Array& array, Index first, const Positions& along, const std::vector<Positions>& others,
                          std::string_view title, Index most = most_curves);

}  // namespace shardrun::report
