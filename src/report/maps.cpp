#include "report/maps.hpp"

#include <fmt/format.h>

#include "report/html.hpp"
#include "report/image.hpp"
#include "report/plot.hpp"

namespace shardrun::report {
namespace {

constexpr Index most_panels = 12;  // of one figure, which is enough for the months
constexpr Index panels_of_a_section = 24;
constexpr Index pixels_of_a_section = 600'000;  // each takes about a byte of the page at most
constexpr int panel_width = 380;
constexpr Index shades = 64;
constexpr Index most_categories = 255;
constexpr Index most_categories_in_legend = 32;
constexpr Colour missing_colour{190, 190, 190};

Ticks no_ticks(const Axis&, int) { return {}; }

// One side of a map, and the cell that each of its pixels shows, from the left or from the top.
struct MapSide {
  const Positions& positions;
  Axis axis;
  std::vector<Index> cells;

  MapSide(const Positions& along, bool is_vertical, Index most_pixels)
      : positions(along), axis(along.describe({.extent = along.extent()})) {
    // Without a coordinate, the first row is at the top, as in a matrix or a photograph.
    axis.is_reversed = is_vertical && (along.is_placed() ? along.points_down() : !along.is_northward());
    if (along.name().empty()) axis.ticks = no_ticks;
    const bool falls = is_vertical && !axis.is_reversed;
    const Index pixels = along.is_evenly_spaced() ? std::min(along.count(), most_pixels) : most_pixels;
    for (Index i = 0; i < pixels; ++i) {
      const Number fraction = (i + 0.5L) / pixels;
      cells.push_back(
          along.index_nearest(std::lerp(axis.extent.low, axis.extent.high, falls ? 1 - fraction : fraction)));
    }
  }

  Index cells_shown() const {
    return std::transform_reduce(cells.begin() + 1, cells.end(), cells.begin(), Index{1}, std::plus(),
                                 std::not_equal_to());
  }
};

// The value of each pixel, row by row. The file is read along the side whose cells lie closer together in it.
Numbers read_pixels(const Array& array, Index first, const MapSide& across, const MapSide& down) {
  const bool is_by_rows = across.positions.stride() < down.positions.stride();
  const MapSide& inner = is_by_rows ? across : down;
  const MapSide& outer = is_by_rows ? down : across;
  const std::size_t width = across.cells.size();
  Numbers pixels(width * down.cells.size());
  Numbers line;
  for (std::size_t i = 0; i < outer.cells.size(); ++i) {
    if (i == 0 || outer.cells[i] != outer.cells[i - 1])
      line = array.pick(first + outer.cells[i] * outer.positions.stride(), inner.positions.stride(), inner.cells);
    for (std::size_t j = 0; j < line.size(); ++j) pixels[is_by_rows ? i * width + j : j * width + i] = line[j];
  }
  return pixels;
}

// The colour of each value. The last of the palette is that of missing values.
class ColourScale {
 public:
  ColourScale(Extent values, bool is_whole, Index categories) : categories_(categories), is_whole_(is_whole) {
    const Number reach = std::max(-values.low, values.high);
    const bool diverges = values.span() > 0 && std::min(-values.low, values.high) >= reach / 4;
    extent_ = diverges ? Extent{-reach, reach} : values.span() > 0 ? values : Axis::around("", values, is_whole).extent;
    palette_ = categories > 0 ? category_palette(std::min(categories, most_categories))
               : diverges     ? diverging_palette(shades)
                              : sequential_palette(shades);
    palette_.push_back(missing_colour);
  }

  bool is_missing(Number value) const { return !std::isfinite(value) || (categories_ > 0 && value < 0); }

  std::string data_url(Index width, const Numbers& values) const {
    Image image{width, std::vector<std::uint8_t>(values.size())};
    std::ranges::transform(values, image.pixels.begin(), [this](Number value) { return place_of(value); });
    return image.data_url(palette_);
  }

  // A colour bar, or a legend of the categories.
  std::string key_html(std::string title) const {
    if (categories_ > most_categories_in_legend) return "";
    std::string items;
    for (Index i = 0; i < categories_; ++i)
      items += fmt::format(R"(<li><i style="color:{}"></i>{}</li>)", css_of(palette_[i]), i);
    if (categories_ > 0) return "<ul class=\"legend\">" + items + "</ul>\n";

    constexpr int bar_height = 12;
    const Axis no_axis{.extent = {0, 1}, .ticks = no_ticks};
    Plot bar({std::move(title), extent_, is_whole_}, no_axis, Plot::height_around(bar_height));
    Image strip{shades, std::vector<std::uint8_t>(shades)};
    std::iota(strip.pixels.begin(), strip.pixels.end(), 0);
    bar.fill(strip.data_url(palette_));
    return "<div class=\"colour-bar\">" + bar.svg() + "</div>\n";
  }

 private:
  std::uint8_t place_of(Number value) const {
    const Index colours = std::ssize(palette_) - 1;
    if (is_missing(value)) return colours;
    if (categories_ > 0) return static_cast<std::uint8_t>(std::fmod(value, colours));
    return static_cast<std::uint8_t>(std::min<Number>((value - extent_.low) / extent_.span() * shades, shades - 1));
  }

  Index categories_;
  bool is_whole_;
  Extent extent_;
  Palette palette_;
};

// Height over width. Cells keep their true shape where both sides count in the same units, within limits.
Number aspect_of(const Positions& across, const Positions& down) {
  if (down.count() == 1) return 0.1;
  const bool is_true = (across.is_eastward() && down.is_northward()) || (!across.is_placed() && !down.is_placed());
  return is_true ? std::clamp<Number>(down.extent().span() / across.extent().span(), 0.3, 1) : 0.5;
}

std::string map_caption(const Array& array, const MapSide& across, const MapSide& down, Extent values, bool has_missing,
                        Index categories) {
  const Index cells = across.positions.count() * down.positions.count();
  const Index shown = across.cells_shown() * down.cells_shown();
  std::string text = shown == cells ? fmt::format("From all {}.", counted(cells, "cell"))
                                    : fmt::format("From a sample: {} of {} cells, one for each pixel.", grouped(shown),
                                                  grouped(cells));
  if (categories == 0 && !values.is_empty())
    text += fmt::format(" Those drawn run from {} to {}.", rounded(array.text_of(values.low)),
                        rounded(array.text_of(values.high)));
  if (has_missing)
    text += categories > 0 ? " Light grey cells have no label." : " Grey cells are missing, NaN or infinite.";
  return categories > most_categories ? text + " Colours repeat." : text;
}

}  // namespace

std::string map_figure(const Array& array, Index first, const Positions& slow, const Positions& fast,
                       const std::vector<Positions>& others, std::string_view title, MapStyle style) {
  const bool is_swapped = slow.is_time() || (slow.is_eastward() && fast.is_northward());
  const Positions& horizontal = is_swapped ? slow : fast;
  const Positions& vertical = is_swapped ? fast : slow;
  const auto layers = spread_layers(others, std::clamp<Index>(panels_of_a_section / style.figures, 1, most_panels));
  const bool has_panels = layers.size() > 1;

  const int width = has_panels ? panel_width : Plot::usual_width;
  const Number aspect = aspect_of(horizontal, vertical);
  const Number affordable = static_cast<Number>(pixels_of_a_section) / style.figures / layers.size();
  const Number pixels_across = std::min<Number>(2 * Plot::width_within(width), std::sqrt(affordable / aspect));
  const MapSide across(horizontal, false, std::lround(std::ceil(pixels_across)));
  const MapSide down(vertical, true, std::lround(std::ceil(pixels_across * aspect)));

  std::vector<Numbers> planes;
  Extent values;
  for (const Layer& layer : layers) {
    for (const Number value : planes.emplace_back(read_pixels(array, first + layer.first, across, down)))
      values.include(value);
  }
  const Index categories = style.are_labels ? std::clamp<Number>(values.high + 1, 1, most_categories + 1) : 0;
  const ColourScale scale(values, array.is_whole(), categories);
  std::string panels;
  bool has_missing = false;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    has_missing |= std::ranges::any_of(planes[i], [&](Number value) { return scale.is_missing(value); });
    Plot plot(across.axis, down.axis, Plot::height_around(std::lround(Plot::width_within(width) * aspect)), width);
    plot.fill(scale.data_url(std::ssize(across.cells), planes[i]));
    panels +=
        fmt::format("<div>{}{}</div>", others.empty() ? "" : "<h4>" + escaped(layers[i].name) + "</h4>", plot.svg());
  }

  std::string caption = map_caption(array, across, down, values, has_missing, categories);
  if (has_panels) caption = "The maps share one scale of colours. " + caption;
  if (const Index all = count_of_layers(others); all > std::ssize(layers))
    caption = fmt::format("{} of {}, evenly spread. {}", layers.size(), counted(all, "map"), caption);
  return figure_html(
      has_panels ? "maps" : "map", title,
      "<div class=\"panels\">" + panels + "</div>" + (values.is_empty() ? "" : scale.key_html(array.title())), caption);
}

}  // namespace shardrun::report
