"""Draws memory over time as an SVG of small panels."""

import html
from dataclasses import dataclass, field

WIDTH, HEIGHT, LEFT, TOP, RIGHT, BOTTOM = 400, 230, 44, 52, 16, 28
COLUMNS = 2
COLOURS = ["#1f6feb", "#d1550f"]
MAX_POINTS = 120
MIB = 1 << 20

Series = list[tuple[float, int]]  # seconds, bytes


@dataclass
class Panel:
    title: str
    lines: dict[str, Series] = field(default_factory=dict)


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{html.escape(text)}</text>'


def _round_up(value: float) -> int:
    return next(step * 10**power for power in range(12) for step in (2, 4, 6, 8, 10) if step * 10**power >= value)


def _draw(panel: Panel) -> list[str]:
    points = [point for line in panel.lines.values() for point in line]
    seconds, mebibytes = max(time for time, _ in points), _round_up(max(size for _, size in points) / MIB)
    width, height = WIDTH - LEFT - RIGHT, HEIGHT - TOP - BOTTOM
    parts = [_text(LEFT, 20, panel.title, 'font-weight="bold"')]
    for share in (0, 0.5, 1):
        y = TOP + height * (1 - share)
        parts += [f'<path d="M{LEFT} {y:.0f}h{width}" stroke="#ddd"/>',
                  _text(LEFT - 6, y + 4, f"{mebibytes * share:g}", 'text-anchor="end"')]
    parts += [_text(LEFT - 6, 38, "MiB", 'text-anchor="end"'), _text(LEFT, HEIGHT - 10, "0"),
              _text(LEFT + width, HEIGHT - 10, f"{seconds / 60:.0f} min", 'text-anchor="end"')]
    for index, (name, line) in enumerate(panel.lines.items()):
        drawn = " ".join(f"{LEFT + width * time / seconds:.0f},{TOP + height * (1 - size / MIB / mebibytes):.1f}"
                         for time, size in line[::max(len(line) // MAX_POINTS, 1)])
        parts += [f'<polyline points="{drawn}" fill="none" stroke="{COLOURS[index]}" stroke-width="1.5"/>',
                  _text(LEFT + 150 * index, 38, name, f'fill="{COLOURS[index]}"')]
    return parts


def svg(panels: list[Panel]) -> str:
    width, height = WIDTH * COLUMNS, HEIGHT * -(-len(panels) // COLUMNS)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" '
             'font-size="12" fill="#333">', f'<rect width="{width}" height="{height}" fill="#fff"/>']
    for index, panel in enumerate(panels):
        parts += [f'<g transform="translate({index % COLUMNS * WIDTH} {index // COLUMNS * HEIGHT})">', *_draw(panel),
                  "</g>"]
    return "\n".join([*parts, "</svg>\n"])
