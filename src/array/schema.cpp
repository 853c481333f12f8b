#include "array/schema.hpp"

#include <algorithm>

namespace shardrun {

bool Coordinate::extend(const std::optional<Coordinate>& next) {
  if (!next) return false;
  if (values.empty()) {
    *this = *next;
    return true;
  }
  type = promote(type, next->type);
  values.insert(values.end(), next->values.begin(), next->values.end());
  return next->units == units && next->calendar == calendar;
}

Type Schema::value_type() const {
  // Floats come first: int8 and uint8 each fit float16, though their own result type would not.
  Type type = std::ranges::max(packings, {}, &Packing::value_type).value_type();
  for (const Packing& packing : packings) type = promote(type, packing.value_type());
  return type;
}

}  // namespace shardrun
