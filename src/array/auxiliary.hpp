// Coordinates that belong to no one dimension, such as the lat(y, x) of a curvilinear grid. CF calls them auxiliary.
#pragma once

#include <set>

#include "array/input.hpp"
#include "array/subscript.hpp"

namespace shardrun {

// Those that the part's attribute `coordinates` names. The part is the leading one of `whole`, and one that
// covers only the part's rows is left out.
std::vector<Auxiliary> auxiliaries_beside(const Part& part, const Schema& whole, ChunkCache& cache);

// Throws unless parts that are joined by rows agree in a sample of those that do not run along the rows. A collective
// call of the openers.
void require_same_auxiliaries(const PackedList<Part>& parts, const OpenerPool& openers, ChunkCache& cache);

// The same for two arrays that are lined up along `dimensions`, in those that have no other dimension. Times and
// durations are passed over, since two forecasts of one day differ in their lead times. `what` is plural.
void require_same_auxiliaries(const Input& one, const Input& other, const std::set<std::string>& dimensions,
                              std::string_view what);

// Reads a row-major range of its values.
std::function<Coordinate(Range elements)> reader_of(const Auxiliary& auxiliary);

// Those of the selected rows. A flattened table has none.
std::vector<Auxiliary> auxiliaries_of(const Input& input);

// What is left of them after a slice of their array.
std::vector<Auxiliary> sliced(std::vector<Auxiliary> auxiliaries, const AxisPicks& picks);

}  // namespace shardrun
