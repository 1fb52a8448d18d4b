"""Speed-ups as an SVG bar chart.

It has no background, and its colours are mid-tones, so it reads on white pages and on dark ones.
"""

import math
from collections.abc import Mapping, Sequence
from html import escape

# Each group's title, and its bars' labels with their median, min and max.
Groups = Mapping[str, Mapping[str, Mapping[str, float]]]

INK = "#727c87"
BLUE = "#2f7fe0"
PLOT_WIDTH = 420
LETTER_WIDTH = 8
FIGURE_WIDTH = 140
ROW = 26
BAR = 16
MAX_TICKS = 8


def _text(x: float, y: float, content: str, style: str = "") -> str:
    """`y` is the middle of the line."""
    return f'<text x="{x:.1f}" y="{y + 4.5:.1f}" {style}>{escape(content)}</text>'


def _path(moves: str, style: str) -> str:
    return f'<path d="{moves}" fill="none" {style}/>'


def svg(groups: Groups, footer: Sequence[str]) -> str:
    largest = max(1, *(bar["max"] for bars in groups.values() for bar in bars.values()))
    step = 0.5 if largest <= MAX_TICKS / 2 else math.ceil(largest / MAX_TICKS)
    ticks = sorted({1, *(step * i for i in range(math.ceil(largest / step) + 1))})
    longest = max(len(label) for bars in groups.values() for label in bars)
    margin = max(160, LETTER_WIDTH * longest + 16)
    width = margin + PLOT_WIDTH + FIGURE_WIDTH

    def x(ratio: float) -> float:
        return round(margin + ratio / ticks[-1] * PLOT_WIDTH, 1)

    parts, spoken = [], []
    top = 4.0
    for title, bars in groups.items():
        parts.append(_text(8, top + ROW / 2, title, 'font-weight="bold"'))
        top += ROW
        height = ROW * len(bars)
        parts += [
            _path(f"M{x(tick)} {top}v{height}", f'stroke="{INK}" opacity="0.25"') for tick in ticks
        ]
        level = _path(f"M{x(1)} {top}v{height}", f'stroke="{INK}" stroke-width="2"')
        for label, bar in bars.items():
            y, figure = top + ROW / 2, "{median:.2f}×".format(**bar)
            parts += [
                _text(margin - 10, y, label, 'text-anchor="end"'),
                f'<rect x="{x(0)}" y="{y - BAR / 2}" width="{x(bar["median"]) - x(0):.1f}"'
                f' height="{BAR}" fill="{BLUE}" opacity="0.45"/>',
                _text(x(ticks[-1]) + 12, y, figure, f'font-weight="bold" fill="{BLUE}"'),
            ]
            if bar["min"] < bar["max"]:
                left, right = x(bar["min"]), x(bar["max"])
                whisker = f"M{left} {y - 4}v8m0 -4H{right}m0 -4v8"
                extent = "{min:.2f}–{max:.2f}".format(**bar)
                parts += [
                    _path(whisker, f'stroke="{BLUE}" stroke-width="2"'),
                    _text(x(ticks[-1]) + 66, y, extent, 'font-size="12"'),
                ]
            spoken.append(f"{title}, {label}: {figure}.")
            top += ROW
        parts.append(level)
        top += 8
    for tick in ticks:
        weight = ' font-weight="bold"' if tick == 1 else ""
        parts.append(_text(x(tick), top + 4, f"{tick:g}×", f'text-anchor="middle"{weight}'))
    top += ROW + 8
    for line in footer:
        parts.append(_text(8, top, line, 'font-size="12"'))
        top += 18
    size = f'width="{width}" height="{top:g}" viewBox="0 0 {width} {top:g}"'
    font = 'font-family="Helvetica, Arial, sans-serif" font-size="14"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font} fill="{INK}" role="img">'
    names = ["<title>singa-like's speed-ups</title>", f"<desc>{escape(' '.join(spoken))}</desc>"]
    return "\n".join([head, *names, *parts, "</svg>", ""])
