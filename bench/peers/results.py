"""The figures of a comparison with the peers, and their tables."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

# A shorter copy is mostly the reading of the clock, so smaller sizes get this one's rate.
SMALLEST_COPY_BYTES = 32 * 1024
# On two ranks, one only sends in these, so that calls overlap.
ONE_WAY = {"bcast", "reduce", "gather", "gatherv", "scatter", "scatterv", "scan", "exscan"}


class Point(NamedTuple):
    collective: str
    size: int
    has_user_op: bool = False

    def blocking_name(self) -> str:
        """No blocking collective's name starts with an i."""
        return self.collective.removeprefix("i").removesuffix("_init")

    def curve(self) -> str:
        return self.collective + (", user's op" if self.has_user_op else "")


class Timing(NamedTuple):
    ratio: float  # stock time over pgshim's, in one run
    ours_us: float


@dataclass
class Results:
    cpu: str
    runs: int
    peers: dict[str, dict[Point, Timing]]
    floor_us: dict[int, float]  # the lowest of what floor.c printed
    slowest_trip_us: float  # virtual processors move between cores, nearer or further apart
    alone_us: dict[Point, float]  # writing the input and reading the output, on one rank

    def points(self) -> list[Point]:
        return list(next(iter(self.peers.values())))

    def mean(self, peer: str) -> float:
        return statistics.geometric_mean(timing.ratio for timing in self.peers[peer].values())

    def best_peer(self, point: Point) -> str:
        """Times drift between runs, so the best peer is the one that pgshim gains least on."""
        return min(self.peers, key=lambda peer: self.peers[peer][point].ratio)

    def best_ratio(self, point: Point) -> float:
        return self.peers[self.best_peer(point)][point].ratio

    def floor(self, point: Point) -> float:
        """The bytes cross once. Calls that overlap need not wait for a line's trip."""
        measured = max(point.size, SMALLEST_COPY_BYTES)
        copy_us = self.floor_us[measured] * point.size / measured
        return copy_us if point.blocking_name() in ONE_WAY else max(copy_us, self.floor_us[0])


def size_text(size: int) -> str:
    for unit, name in ((1 << 20, "MiB"), (1 << 10, "KiB")):
        if size >= unit:
            return f"{size / unit:g} {name}"
    return f"{size} B"


def point_text(point: Point) -> str:
    return f"{point.curve()} {size_text(point.size)}" if point.size else point.curve()


def table(head: list[str], rows: Iterable[list[str]]) -> str:
    """Markdown that also lines up in a terminal."""
    lines = [head, *rows]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def summary_row(name: str, ratios: dict[Point, float]) -> list[str]:
    worst = min(ratios, key=lambda point: ratios[point])
    mean = statistics.geometric_mean(ratios.values())
    return [name, f"{mean:.2f}x", f"{ratios[worst]:.2f}x", point_text(worst)]


def curve_row(name: str, points: list[Point], results: Results) -> list[str]:
    ratios = [[peer[point].ratio for point in points] for peer in results.peers.values()]
    return [name, *(f"{statistics.geometric_mean(each):.2f}x ({min(each):.2f}x)" for each in ratios)]


def curve_table(results: Results) -> str:
    groups: dict[str, list[Point]] = {}
    for point in results.points():
        groups.setdefault(point.curve(), []).append(point)
    if any(point.has_user_op for point in results.points()):
        groups["all without a user's op"] = [p for p in results.points() if not p.has_user_op]
        groups["all with a user's op"] = [p for p in results.points() if p.has_user_op]
    if (dot_product := Point("iallreduce", 8)) in results.points():
        groups[point_text(dot_product)] = [dot_product]
    rows = (curve_row(name, points, results) for name, points in groups.items())
    return table(["geometric mean (worst)", *results.peers], rows)


def point_row(results: Results, point: Point) -> list[str]:
    ours_us = statistics.median(peer[point].ours_us for peer in results.peers.values())
    floor_us, alone_us = results.floor(point), results.alone_us[point]
    return [
        point_text(point),
        results.best_peer(point),
        f"{results.best_ratio(point):.2f}x",
        f"{ours_us:.3f}",
        f"{floor_us:.3f}",
        f"{alone_us:.3f}",
        f"{ours_us / max(floor_us, alone_us):.2f}x",
    ]


def tables(results: Results) -> str:
    points = results.points()
    ratios = {name: {p: peer[p].ratio for p in points} for name, peer in results.peers.items()}
    ratios["the best at each point"] = {point: results.best_ratio(point) for point in points}
    rates = ", ".join(
        f"{size / us / 1e3:.1f} GB/s at {size_text(size)}"
        for size, us in results.floor_us.items()
        if size
    )
    point_head = ["point", "best peer", "speed-up", "pgshim us", "floor us", "alone us", "over floor"]
    return "\n\n".join(
        [
            f"{results.cpu}; 2 ranks; {len(points)} points; median of {results.runs} run(s)",
            table(
                ["against", "geometric mean", "worst", "at"],
                (summary_row(name, each) for name, each in ratios.items()),
            ),
            curve_table(results),
            f"A cache line's trip took {results.floor_us[0] * 1e3:.0f} to "
            f"{results.slowest_trip_us * 1e3:.0f} ns. A copy from the other core reached {rates}.",
            table(point_head, (point_row(results, point) for point in points)),
            "floor: the point's bytes crossing between the cores once, at the best rate seen.\n"
            "alone: the same point on one rank, which still writes, copies and checks its buffers.\n"
            "over floor: pgshim's time over the larger of the two.",
        ]
    )
