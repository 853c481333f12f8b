#include "report/plot.hpp"

#include <fmt/format.h>

namespace shardrun::report {
namespace {

constexpr int left = 72;
constexpr int right = 18;
constexpr int top = 8;
constexpr int bottom = 44;
constexpr int least_row_spacing = 24;
constexpr int least_column_spacing = 50;

}  // namespace

std::string colour_class(Index number) { return fmt::format("c{}", number % colour_count); }

std::string legend_html(const std::vector<std::string>& names) {
  std::string html;
  for (Index i = 0; i < std::ssize(names); ++i)
    html += fmt::format(R"(<li><i class="{}"></i>{}</li>)", colour_class(i), names[i]);
  return "<ul class=\"legend\">" + html + "</ul>\n";
}

int Plot::width_within(int width) { return width - left - right; }
int Plot::height_around(int inner_height) { return inner_height + top + bottom; }

int Plot::inner_height() const { return height_ - top - bottom; }
double Plot::across(Number x) const { return static_cast<double>(left + x_.fraction_of(x) * inner_width()); }
double Plot::down(Number y) const { return static_cast<double>(top + (1 - y_.fraction_of(y)) * inner_height()); }

void Plot::equalize_units() {
  const Number per_pixel = std::max(x_.extent.span() / inner_width(), y_.extent.span() / inner_height());
  const auto widen = [&](Extent& extent, int pixels) {
    extent = {extent.middle() - per_pixel * pixels / 2, extent.middle() + per_pixel * pixels / 2};
  };
  widen(x_.extent, inner_width());
  widen(y_.extent, inner_height());
}

void Plot::fill(std::string_view data_url) {
  marks_ += fmt::format(R"(<image x="{}" y="{}" width="{}" height="{}" preserveAspectRatio="none" href="{}"/>)", left,
                        top, inner_width(), inner_height(), data_url);
}

void Plot::dot(Point at, std::string_view classes, double radius) {
  marks_ +=
      fmt::format(R"(<circle class="{}" cx="{:.2f}" cy="{:.2f}" r="{}"/>)", classes, across(at.x), down(at.y), radius);
}

void Plot::label(Point at, std::string_view text) {
  marks_ += fmt::format(R"(<text class="label" x="{:.2f}" y="{:.2f}">{}</text>)", across(at.x), down(at.y), text);
}

void Plot::bar(Extent x, Extent y, std::string_view classes, std::string_view tip) {
  marks_ +=
      fmt::format(R"(<rect class="{}" x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}"><title>{}</title></rect>)",
                  classes, across(x.low), std::min(down(y.low), down(y.high)), across(x.high) - across(x.low),
                  std::abs(down(y.low) - down(y.high)), tip);
}

void Plot::line(std::span<const Point> points, std::string_view classes) {
  std::string path;
  bool is_broken = true;
  for (const Point& point : points) {
    // A stroke of no length shows a point that stands alone.
    if (std::isfinite(point.y))
      path +=
          fmt::format(fmt::runtime(is_broken ? "M{:.2f},{:.2f}h0" : "L{:.2f},{:.2f}"), across(point.x), down(point.y));
    is_broken = !std::isfinite(point.y);
  }
  marks_ += fmt::format(R"(<path class="line {}" d="{}"/>)", classes, path);
}

std::string Plot::svg() const {
  const Ticks x_ticks = ticks_of(x_, inner_width() / least_column_spacing);
  const Ticks y_ticks = ticks_of(y_, std::max(3, inner_height() / least_row_spacing));
  const int base = height_ - bottom;
  std::string svg = fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{}{}">)", width_, height_,
                                y_ticks.title.empty() ? "" : y_ticks.title + " against ", x_ticks.title);
  for (const Tick& tick : x_ticks.marks) {
    svg += fmt::format(R"(<path class="axis" d="M{0:.2f},{1}v4"/><text class="x" x="{0:.2f}" y="{2}">{3}</text>)",
                       across(tick.value), base, base + 18, tick.label);
  }
  for (const Tick& tick : y_ticks.marks) {
    svg += fmt::format(R"(<path class="grid" d="M{0},{1:.2f}h{2}"/><text class="y" x="{3}" y="{1:.2f}">{4}</text>)",
                       left, down(tick.value), inner_width(), left - 7, tick.label);
  }
  svg += fmt::format(R"(<text class="title" x="{}" y="{}">{}</text>)", left + inner_width() / 2, height_ - 6,
                     x_ticks.title);
  svg += fmt::format(R"svg(<text class="title" transform="rotate(-90)" x="{}" y="13">{}</text>)svg",
                     -top - inner_height() / 2, y_ticks.title);
  return fmt::format("{}\n{}<path class=\"axis\" d=\"M{},{}V{}h{}\"/></svg>\n", svg, marks_, left, top, base,
                     inner_width());
}

}  // namespace shardrun::report
