// Pictures of up to 256 colours, small enough to lie within a page.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "kernels/portable.hpp"

namespace shardrun::report {

using Colour = std::array<std::uint8_t, 3>;  // red, green and blue
using Palette = std::vector<Colour>;

std::string css_of(const Colour& colour);  // #0072b2

// From dark to light, for values of one sign.
Palette sequential_palette(Index count);
// From blue through white to red, for values on both sides of zero.
Palette diverging_palette(Index count);
// Colours that differ from their neighbours. The first eight are those of the style sheet.
Palette category_palette(Index count);

struct Image {
  Index width = 0;
  std::vector<std::uint8_t> pixels;  // places in a palette, row by row from the top

  std::string data_url(const Palette& palette) const;  // of a PNG file
};

}  // namespace shardrun::report
