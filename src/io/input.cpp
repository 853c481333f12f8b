#include "io/input.hpp"

#include "base/error.hpp"
#include "kernels/cpu/simd.hpp"

namespace shardrun {
namespace {

// The offset of the first NaN that is not a missing value, or no_index.
template <class T>
Index find_nan(const View& tile) {
  using Word = Bits<T>;
  const Word* words = tile.as<Word>();
  const Word infinite = bits_of(static_cast<T>(infinity));
  const auto missing = static_cast<Word>(tile.missing.bits);
  // In integers and without a branch, so that it is vectorised.
  const auto is_stray = [=](Word word) {
    return ((word & std::numeric_limits<Key<T>>::max()) > infinite) & (word != missing);
  };
  Word any = 0;
  cpu::with_simd([&, count = tile.size()](auto) {
    Word found = 0;
    for (Index i = 0; i < count; ++i) found |= is_stray(words[i]) ? 1 : 0;
    any = found;
  });
  return any == 0 ? no_index : std::find_if(words, words + tile.size(), is_stray) - words;
}

}  // namespace

Input::Input(const std::string& text, const ReadOptions& options)
    : cache_(std::make_unique<ChunkCache>(options.cache_limit, ".")),
      dataset_(text.substr(0, text.rfind(":/")), text.rfind(":/") == std::string::npos ? "" : text.substr(text.rfind(":/") + 1), *cache_),
      packing_(dataset_, options.raw, options.nan == NanPolicy::skip),
      nan_(options.nan) {}

View Input::read(const Region& region, void* to) const {
  const View tile{to, type(), region.rows, region.columns, missing()};
  if (region.size() == 0) return tile;
  dataset_.read(region, to);
  if (const Index at = packing_.unpack(to, region.size()); at != no_index) {
    throw bad_input("overflow: the value of {} at {} does not fit float64 once scaled", name(),
                    describe_place(shape(), region.element(at)));
  }
  if (nan_ == NanPolicy::error) {
    const Index at = with_type(type(), [&]<class T>(T) {
      if constexpr (is_float_v<T>) return find_nan<T>(tile);
      return no_index;
    });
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
