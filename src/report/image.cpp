#include "report/image.hpp"

#include <fmt/ranges.h>
#include <zlib.h>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <cmath>
#include <numbers>

namespace shardrun::report {
namespace {

Palette blend(const Palette& stops, Index count) {
  Palette palette(count);
  for (Index i = 0; i < count; ++i) {
    const double at = (i + 0.5) / count * (stops.size() - 1);
    const auto stop = static_cast<std::size_t>(at);
    for (std::size_t channel = 0; channel < 3; ++channel)
      palette[i][channel] = std::lround(std::lerp(stops[stop][channel], stops[stop + 1][channel], at - stop));
  }
  return palette;
}

std::string big_endian(std::uint32_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16), static_cast<char>(number >> 8),
          static_cast<char>(number)};
}

std::string png_chunk(const std::string& kind, const std::string& data) {
  const std::string checked = kind + data;
  return big_endian(data.size()) + checked +
         big_endian(crc32(0, reinterpret_cast<const Bytef*>(checked.data()), checked.size()));
}

std::string deflated(const std::vector<Bytef>& bytes) {
  uLongf size = compressBound(bytes.size());
  std::string stream(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(stream.data()), &size, bytes.data(), bytes.size()) != Z_OK)
    throw std::bad_alloc();
  stream.resize(size);
  return stream;
}

std::string base64(const std::string& bytes) {
  namespace iterators = boost::archive::iterators;
  using Letters = iterators::base64_from_binary<iterators::transform_width<std::string::const_iterator, 6, 8>>;
  return std::string(Letters(bytes.begin()), Letters(bytes.end())).append((3 - bytes.size() % 3) % 3, '=');
}

}  // namespace

std::string css_of(const Colour& colour) { return fmt::format("#{:02x}", fmt::join(colour, "")); }

// The stops follow viridis, whose lightness rises evenly.
Palette sequential_palette(Index count) {
  return blend({{68, 1, 84}, {59, 82, 139}, {33, 145, 140}, {94, 201, 98}, {253, 231, 37}}, count);
}

Palette diverging_palette(Index count) {
  return blend({{8, 56, 110}, {80, 155, 205}, {250, 250, 248}, {222, 110, 84}, {110, 6, 32}}, count);
}

Palette category_palette(Index count) {
  Palette palette{{0, 114, 178},  {230, 159, 0}, {0, 158, 115},  {204, 121, 167},
                  {86, 180, 233}, {213, 94, 0},  {217, 200, 31}, {85, 85, 85}};
  // Steps of the golden angle never return to a hue, and three levels of lightness part the hues that come close.
  const double pi = std::numbers::pi;
  for (Index i = 0; std::ssize(palette) < count; ++i) {
    const double hue = 5 + i * 2 * pi / (std::numbers::phi * std::numbers::phi);
    const double lightness = std::array{80, 195, 135}[i % 3];
    const double chroma = std::min(lightness, 255 - lightness) * 0.95;
    Colour& colour = palette.emplace_back();
    for (std::size_t channel = 0; channel < 3; ++channel)
      colour[channel] = std::lround(lightness + chroma * std::cos(hue - channel * 2 * pi / 3));
  }
  palette.resize(count);
  return palette;
}

std::string Image::data_url(const Palette& palette) const {
  const Index height = std::ssize(pixels) / width;
  std::vector<Bytef> lines;
  for (Index row = 0; row < height; ++row) {
    lines.push_back(0);  // no filter
    lines.insert(lines.end(), pixels.begin() + row * width, pixels.begin() + (row + 1) * width);
  }
  std::string colours;
  for (const Colour& colour : palette) colours.append(colour.begin(), colour.end());
  const std::string eight_bits_with_palette{8, 3, 0, 0, 0};
  return "data:image/png;base64," +
         base64("\x89PNG\r\n\x1a\n" +
                png_chunk("IHDR", big_endian(width) + big_endian(height) + eight_bits_with_palette) +
                png_chunk("PLTE", colours) + png_chunk("IDAT", deflated(lines)) + png_chunk("IEND", ""));
}

}  // namespace shardrun::report
