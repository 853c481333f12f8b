// Planes of an array as coloured maps on their coordinates.
#pragma once

#include "report/positions.hpp"

namespace shardrun::report {

struct MapStyle {
  Index figures = 1;        // how many figures share the room of a section
  bool are_labels = false;  // the values are numbers of clusters, and each gets a colour of its own
};

// A map of the two axes for each of a few layers of the other axes, all on one scale of colours. The array has values,
// and `first` is where the first layer starts.
std::string map_figure(const Array& array, Index first, const Positions& slow, const Positions& fast,
                       const std::vector<Positions>& others, std::string_view title, MapStyle style);

}  // namespace shardrun::report
