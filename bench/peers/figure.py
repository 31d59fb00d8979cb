"""Draws pgshim's speed-up over each peer as SVG, one panel for each collective."""

import math
from html import escape

from results import Point, Results, size_text

WIDTH, TOP, ROW_HEIGHT = 880, 190, 240
PANEL_WIDTH, PANEL_HEIGHT = 370, 170
# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ["#0072b2", "#56b4e9", "#009e73", "#e69f00", "#d55e00", "#cc79a7", "#f0e442", "#000"]


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def line(corners: list[tuple[float, float]], colour: str, width: float) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in corners)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def panel(results: Results, points: list[Point], powers: range) -> list[str]:
    """`powers` are the powers of two that the vertical axis spans."""

    def x_of(point: Point) -> float:
        return PANEL_WIDTH * (points.index(point) + 0.5) / len(points)

    def y_of(ratio: float) -> float:
        return PANEL_HEIGHT * (powers[-1] - math.log2(ratio)) / (len(powers) - 1)

    parts = [text(0, -10, f"MPI_{points[0].curve().capitalize()}", 'font-weight="bold"')]
    for ratio in (2.0**power for power in powers):
        y = y_of(ratio)
        parts.append(line([(0, y), (PANEL_WIDTH, y)], "#222" if ratio == 1 else "#ddd", 1))
        parts.append(text(-6, y + 4, f"{ratio:g}x", 'text-anchor="end" font-size="11"'))
    for point in points:
        style = 'text-anchor="middle" font-size="10.5"'
        parts.append(text(x_of(point), PANEL_HEIGHT + 16, size_text(point.size), style))
    for colour, peer in zip(COLOURS, results.peers.values()):
        parts.append(line([(x_of(p), y_of(peer[p].ratio)) for p in points], colour, 2))
    return parts


def legend(results: Results) -> list[str]:
    parts = []
    for index, (colour, name) in enumerate(zip(COLOURS, results.peers)):
        x, y = 20 + index % 3 * 285, 84 + index // 3 * 40
        parts.append(line([(x, y - 4), (x + 22, y - 4)], colour, 3))
        parts.append(text(x + 30, y, f"{name}: {results.mean(name):.1f}x", 'font-weight="bold"'))
        for barrier in (point for point in results.points() if not point.size):
            words = f"{barrier.collective.capitalize()}: {results.peers[name][barrier].ratio:.1f}x"
            parts.append(text(x + 30, y + 15, words, 'font-size="11"'))
    return parts


def draw(results: Results) -> str:
    sized = [point for point in results.points() if point.size]
    logs = [math.log2(peer[point].ratio) for peer in results.peers.values() for point in sized]
    powers = range(math.floor(min(0, *logs)), math.ceil(max(1, *logs)) + 1)
    curves = dict.fromkeys(point.curve() for point in sized)
    height = TOP + math.ceil(len(curves) / 2) * ROW_HEIGHT - 30
    method = (
        f"2 ranks on {results.cpu}; doubles, size for each rank. "
        f"In bold: the geometric mean of all {len(results.points())} points."
    )
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(20, 30, "Speed-up with pgshim over each stock MPI", 'font-size="18" font-weight="bold"'),
        text(20, 52, method),
        *legend(results),
    ]
    for index, curve in enumerate(curves):
        x, y = 55 + index % 2 * 435, TOP + index // 2 * ROW_HEIGHT
        parts.append(f'<g transform="translate({x} {y})">')
        parts += panel(results, [p for p in sized if p.curve() == curve], powers)
        parts.append("</g>")
    return "\n".join([*parts, "</svg>\n"])
