// The look of a page. The colours are Okabe and Ito's, which stay apart under colour blindness.
#pragma once

#include <string_view>

namespace shardrun::report {

inline constexpr int colours_in_style_sheet = 8;

inline constexpr std::string_view style_sheet = R"(
:root { color-scheme: light dark; --paper: #fff; --ink: #1b2129; --faint: #5b6572; --rule: #e4e7eb; --tint: #f4f6f8;
  --blue: #0072b2; --yellow: #d9c81f; --grey: #555 }
@media (prefers-color-scheme: dark) {
  :root { --paper: #14181d; --ink: #e6e9ed; --faint: #9aa4b0; --rule: #2b323a; --tint: #1d232a;
    --blue: #2f86d6; --yellow: #f0e442; --grey: #bbb }
}
.c0 { color: var(--blue) } .c1 { color: #e69f00 } .c2 { color: #009e73 } .c3 { color: #cc79a7 }
.c4 { color: #56b4e9 } .c5 { color: #d55e00 } .c6 { color: var(--yellow) } .c7 { color: var(--grey) }

body { max-width: 1120px; margin: 0 auto; padding: 24px 28px 48px; background: var(--paper); color: var(--ink);
  font: 15px/1.45 Inter, system-ui, sans-serif }
h1 { margin: 0; color: var(--faint); font-size: 13px; font-weight: 600; letter-spacing: .04em }
h2 { margin: 6px 0 0; font-size: 26px; letter-spacing: -.015em }
h3 { margin: 0 0 6px; font-size: 15px; font-weight: 600 }
h2, nav, dd, .origin, .warning, .names td { overflow-wrap: anywhere }
nav { display: flex; flex-wrap: wrap; gap: 2px 20px; margin: 8px 0 24px }
a { color: var(--blue) }
code { font: 13px ui-monospace, monospace }
section + section { margin-top: 48px; padding-top: 32px; border-top: 2px solid var(--rule) }
.origin, dt, th, figcaption, .legend { color: var(--faint); font-size: 13px }
.origin { margin: 2px 0 16px }
.warning { padding: 10px 16px; border-left: 4px solid #e69f00; background: var(--tint) }
dl { display: flex; flex-wrap: wrap; gap: 10px 36px; margin: 0; padding: 12px 18px; border-radius: 8px;
  background: var(--tint) }
dd { margin: 0; font-size: 17px; font-weight: 600 }

.figures { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); grid-auto-flow: dense;
  column-gap: 40px }
@media (max-width: 760px) { .figures { display: block } }
figure { margin: 24px 0 0; break-inside: avoid }
figcaption { margin-top: 4px }
.clusters { grid-row: span 2 }
.centroids, .values, .maps { grid-column: 1 / -1 }
.maps .panels { display: flex; flex-wrap: wrap }
.maps .panels > div { flex: 0 1 33.3%; min-width: 280px }
.colour-bar { max-width: 540px; margin: 0 auto }
h4 { margin: 4px 0 0; font-size: 13px; font-weight: 600; text-align: center; overflow-wrap: anywhere }
.legend { display: flex; flex-wrap: wrap; justify-content: center; gap: 0 16px; margin: 0 0 8px; padding: 0;
  list-style: none }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 6px; background: currentColor }

.scrolls { overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-size: 13px }
th, td { padding: 4px 0 4px 20px; border-bottom: 1px solid var(--rule); font-weight: 400; text-align: right }
th:first-child, td:first-child { padding-left: 0; text-align: left }
.numbers, .inputs td + td { font-variant-numeric: tabular-nums; white-space: nowrap }

svg { display: block; width: 100% }
image { image-rendering: pixelated }
circle, rect { fill: currentColor }
text { fill: var(--faint); font-size: 12px; text-anchor: middle }
text.y { text-anchor: end; dominant-baseline: central }
.title { fill: var(--ink) }
.label { fill: var(--ink); font-size: 10px; font-weight: 700; dominant-baseline: central }
.axis { fill: none; stroke: var(--faint) }
.grid { stroke: var(--rule) }
.line { fill: none; stroke: currentColor; stroke-width: 1.8; stroke-linecap: round; stroke-linejoin: round }
.bin { stroke: currentColor; stroke-width: .6; fill-opacity: .65 }
.row { fill-opacity: .55 }
.centroid { fill: var(--paper); stroke: currentColor; stroke-width: 2 }
.kept { fill: none; stroke: currentColor; stroke-width: 2.5 }
)";

}  // namespace shardrun::report
