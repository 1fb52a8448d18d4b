#pragma once

#include <string_view>

namespace singa::html {

/// Blue and orange stay apart for colour-blind readers.
inline constexpr std::string_view kStyle = R"css(
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #171b24; --soft: #626b7c;
  --line: #e4e7ed; --blue: 37 99 220; --orange: 217 104 16; --warn: #ad4e08; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0f1218; --card: #181c25; --ink: #e8ebf1; --soft: #98a1b3; --line: #2a303d;
    --blue: 104 160 255; --orange: 245 152 74; --warn: #f5a868; }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--ink); -webkit-text-size-adjust: 100%;
  font: 14px/1.45 Inter, system-ui, sans-serif; print-color-adjust: exact; }
main { max-width: 1180px; margin: auto; padding: 32px clamp(12px, 3vw, 32px) 48px; }
h1, h2, h3, p, figure, pre { margin: 0; overflow-wrap: anywhere; }
h1 { font-size: 28px; letter-spacing: -.02em; line-height: 1.2; }
h2, summary { margin-top: 28px; font-size: 18px; font-weight: 600; letter-spacing: -.01em; }
h2 small, summary small { margin-left: 6px; font-size: 13px; font-weight: 400; color: var(--soft); }
h3 { font-size: 14px; font-weight: 600; }
summary { cursor: pointer; }
summary::marker { color: var(--soft); font-size: 13px; }
header { display: flex; flex-wrap: wrap; align-items: center; gap: 6px 14px; margin-bottom: 20px; }
header p { width: 100%; color: var(--soft); }
.state { padding: 3px 11px; border-radius: 99px; font-size: 12px; font-weight: 600;
  color: rgb(var(--blue)); background: rgb(var(--blue) / .12); }
.state.unfinished { color: var(--warn); background: rgb(var(--orange) / .14); }
.note { color: var(--soft); font-size: 12.5px; }

.row, .tiles { display: grid; gap: 12px; margin-top: 12px;
  grid-template-columns: repeat(auto-fit, minmax(min(100%, 300px), 1fr)); }
.row:has(> :nth-child(4)) { grid-template-columns: repeat(auto-fit, minmax(260px, 1fr)); }
.tiles { grid-template-columns: repeat(auto-fit, minmax(160px, 1fr)); }
.card { min-width: 0; padding: 14px 16px; background: var(--card); border: 1px solid var(--line);
  border-radius: 10px; break-inside: avoid; }
.row .note { margin-bottom: 8px; }
.tiles h3 { color: var(--soft); font-size: 12.5px; font-weight: 500; }
.tiles span { display: inline-block; }
.tiles b { display: block; font-size: 28px; font-weight: 600; letter-spacing: -.02em; }
.tiles .card:first-child b { color: rgb(var(--blue)); }

svg { display: block; width: 100%; max-width: 520px; margin: auto; overflow: visible; }
svg text { fill: var(--soft); font-size: 10.5px; text-anchor: middle; }
svg .y { text-anchor: end; }
.first { color: rgb(var(--blue)); }
.second { color: rgb(var(--orange)); }
.grid { stroke: var(--line); }
.guide { stroke: var(--soft); stroke-dasharray: 3 3; }
polyline { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round; }
.faint { color: var(--soft); }
.faint polyline { stroke-width: 1; opacity: .45; }
.faint polyline:hover { stroke-width: 2; opacity: 1; }
circle, rect, .spike { fill: currentColor; }
circle.kept { fill: var(--card); stroke: currentColor; stroke-width: 2; }
.key { display: inline-block; width: 12px; margin-right: 5px; border-top: 3px solid;
  border-radius: 2px; vertical-align: middle; }
.key ~ .key { margin-left: 12px; }
.legend { display: inline-block; margin-right: 12px; }

.scroll { overflow-x: auto; }
table { font-size: 13px; font-variant-numeric: tabular-nums; }
.list { width: 100%; border-collapse: collapse; }
.list th, .list td { padding: 6px 0 6px 14px; text-align: right; white-space: nowrap; }
.list th { color: var(--soft); font-size: 12px; font-weight: 500; }
.list td { border-top: 1px solid var(--line); }
.list tr > :first-child { padding-left: 0; }
.list .text { text-align: left; }
.list tfoot { font-weight: 600; }
.bar { display: inline-block; width: 72px; height: 6px; border-radius: 3px;
  vertical-align: 1px;
  background: linear-gradient(90deg, rgb(var(--blue)) var(--share), var(--line) 0); }
.bar.long { display: inline-block; width: clamp(48px, 30vw, 440px); margin-right: 10px; }
.cell { color: var(--soft); }
.share { display: inline-block; min-width: 4em; }
.matrix { --hue: var(--orange); margin: auto; border-spacing: 2px; font-size: 12px; }
.matrix th { padding: 0 6px 0 0; color: var(--soft); font-weight: 400; text-align: right;
  white-space: nowrap; }
.matrix thead th { padding: 0 0 4px; text-align: center; vertical-align: bottom; }
.matrix thead span { display: inline-block; writing-mode: vertical-rl; rotate: 180deg; }
.matrix td { width: var(--side); height: calc(var(--side) * .76); padding: 0 3px;
  border-radius: 4px; text-align: center;
  background: var(--page); box-shadow: inset 0 0 0 99px rgb(var(--hue) / var(--tint, 0)); }
.matrix td.right { --hue: var(--blue); font-weight: 600; }

.pictures { display: grid; gap: 14px 12px; grid-template-columns: repeat(8, minmax(0, 1fr)); }
.pictures img { display: block; width: 100%; aspect-ratio: 1; margin-bottom: 6px;
  border-radius: 6px; background: #000; object-fit: contain; }
.pictures img.coarse { image-rendering: pixelated; }
figcaption > * { display: block; color: var(--soft); font-size: 12px; }
figcaption > b { color: var(--ink); font-size: 13px; font-weight: 600; }
figcaption > em { color: var(--warn); font-style: normal; }
pre { font: 12.5px/1.7 ui-monospace, monospace; white-space: pre-wrap; }

@media (max-width: 900px) { .pictures { grid-template-columns: repeat(4, minmax(0, 1fr)); } }
@media (max-width: 520px) {
  .card { padding: 12px; }
  .bar { display: none; }
  .bar.long { width: 48px; }
  h2 small, summary small { display: block; margin: 0; }
  header p { font-size: 12.5px; }
  .matrix { border-spacing: 1px; font-size: 10px; }
  .matrix td { height: 24px; padding: 0 1px; }
  .pictures { grid-template-columns: repeat(2, minmax(0, 1fr)); }
}
)css";

}  // namespace singa::html
