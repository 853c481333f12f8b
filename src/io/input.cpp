#include "io/input.hpp"

#include "base/error.hpp"
#include "kernels/cpu/simd.hpp"

namespace shardrun {
namespace {

// The offset of the first NaN that is not a missing value, or no_index.
template <class T>
Index find_nan(const View& tile) {
  const T* values = tile.as<T>();
  const auto is_stray = [missing = tile.missing](T value) { return is_nan(value) && !missing.is(value); };
  Bits<T> any = 0;
  cpu::with_simd([&, count = tile.size()](auto) {
    Bits<T> found = 0;
    for (Index i = 0; i < count; ++i) found |= is_stray(values[i]);
    any = found;
  });
  return any == 0 ? no_index : std::find_if(values, values + tile.size(), is_stray) - values;
}

}  // namespace

Input::Input(const std::string& text, const ReadOptions& options)
    : dataset_(text, options.cache_limit),
      packing_(dataset_, options.raw, options.nan == NanPolicy::skip),
      nan_(options.nan) {}

View Input::read(const Region& region, void* to) const {
  const View tile{to, type(), region.rows, region.columns, missing()};
  if (region.size() == 0) return tile;
  dataset_.read(region, to);
  packing_.unpack(to, region.size());
  if (nan_ == NanPolicy::error) {
    const Index at = with_type(type(), [&]<class T>(T) { return find_nan<T>(tile); });
    if (at != no_index) {
      throw bad_input("{} has a NaN at {}; --nan skip treats it as missing", name(),
                      describe_place(shape(), region.element(at)));
    }
  }
  return tile;
}

std::string describe_place(const Shape& shape, Index element) {
  const Index columns = columns_of(shape);
  return columns == 1 ? fmt::format("row {}", element)
                      : fmt::format("row {}, column {}", element / columns, element % columns);
}

}  // namespace shardrun
