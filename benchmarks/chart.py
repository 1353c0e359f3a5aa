#!/usr/bin/env python3
"""Draws the output of bench-solve beside the best peer on an H100, as an SVG on standard output."""

import argparse
import itertools
import statistics
from html import escape
from pathlib import Path
from typing import NamedTuple

WIDTH, MARGIN = 800, 24
BAR_LEFT, LONGEST_BAR, BAR_HEIGHT = 200, 420, 18
HEADER_HEIGHT, CASE_HEIGHT, FOOTER_HEIGHT = 104, 58, 48
INK, MUTED, RULE = "#1f2328", "#59636e", "#d8dee4"
OUR_COLOURS = ("#0b4f9e", "#5aa2ee")
PEER_COLOURS = ("#6e7781", "#c2c9d1")


class Timing(NamedTuple):
    solver: str
    phases: tuple  # the milliseconds of set-up and solve, or of both together

    @property
    def total(self):
        return sum(self.phases)


class Case(NamedTuple):
    name: str
    rows: int
    ours: Timing
    peer: Timing

    @property
    def speed_up(self):
        return self.peer.total / self.ours.total


def read_table(path):
    """The first table whose header begins with "case", as {case: {column: text}}."""
    lines = (line.split() for line in path.read_text(encoding="utf-8").splitlines())
    header = next((words for words in lines if words[:1] == ["case"]), None)
    if header is None:
        raise ValueError(f"{path} has no line that begins with 'case'")
    rows = itertools.takewhile(lambda words: len(words) >= len(header) and ":" in words[0], lines)
    return {words[0]: dict(zip(header, words)) for words in rows}


def best_peer(row):
    hypre = Timing("hypre", (float(row["hypre_setup_ms"]), float(row["hypre_solve_ms"])))
    amgx = Timing("AmgX", (float(row["amgx_total_ms"]),))
    return min(hypre, amgx, key=lambda timing: timing.total)


def read_cases(results, peers):
    ours, theirs = read_table(results), read_table(peers)
    if missing := [name for name in theirs if name not in ours]:  # a mean of some cases would mislead
        raise ValueError(f"{results} lacks {' '.join(missing)}. Run bench-solve on all the cases of {peers}")
    cases = []
    for name, peer in theirs.items():
        row = ours[name]
        timing = Timing("Spargo", (float(row["setup_ms"]), float(row["solve_ms"])))
        cases.append(Case(name, int(row["rows"]), timing, best_peer(peer)))
    return cases


def text(x, y, words, size=13, colour=INK, anchor="start", weight="normal"):
    style = f'font-size="{size}" font-weight="{weight}" fill="{colour}" text-anchor="{anchor}"'
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def box(x, y, width, height, colour):
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def rule(y):
    return box(MARGIN, y, WIDTH - 2 * MARGIN, 1, RULE)


def draw_header(title):
    yield text(MARGIN, 36, title, size=18, weight="bold")
    yield text(MARGIN, 58, "Shorter is faster. Each case has its own scale.", colour=MUTED)
    labels = ("Spargo set-up", "Spargo solve", "Peer set-up", "Peer solve")
    for place, (label, colour) in enumerate(zip(labels, OUR_COLOURS + PEER_COLOURS)):
        x = BAR_LEFT + 120 * place
        yield box(x, 80, 12, 12, colour)
        yield text(x + 17, 90, label, size=12)
    yield text(WIDTH - MARGIN, 90, "Speed-up", size=12, anchor="end")


def draw_bar(y, timing, colours, pixels_per_ms):
    yield text(BAR_LEFT - 8, y + 13, timing.solver, size=12, colour=MUTED, anchor="end")
    x = BAR_LEFT
    for milliseconds, colour in zip(timing.phases, colours):
        yield box(x, y, milliseconds * pixels_per_ms, BAR_HEIGHT, colour)
        x += milliseconds * pixels_per_ms
    decimals = 1 if timing.total < 20 else 0
    yield text(x + 6, y + 13, f"{timing.total:.{decimals}f} ms", size=12)


def draw_speed_up(y, ratio):
    return text(WIDTH - MARGIN, y, f"{ratio:.1f}\N{MULTIPLICATION SIGN}", 18, OUR_COLOURS[0], "end", "bold")


def draw_case(top, case):
    pixels_per_ms = LONGEST_BAR / max(case.ours.total, case.peer.total)
    yield rule(top)
    yield text(MARGIN, top + 26, case.name.replace(":", " "), weight="bold")
    yield text(MARGIN, top + 43, f"{case.rows:,} rows", size=11, colour=MUTED)
    yield from draw_bar(top + 10, case.ours, OUR_COLOURS, pixels_per_ms)
    yield from draw_bar(top + 13 + BAR_HEIGHT, case.peer, PEER_COLOURS, pixels_per_ms)
    yield draw_speed_up(top + 36, case.speed_up)


def draw(title, cases):
    bottom = HEADER_HEIGHT + CASE_HEIGHT * len(cases)
    height = bottom + FOOTER_HEIGHT
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
        'font-family="Helvetica, Arial, sans-serif" role="img">'
    )
    yield f"<title>{escape(title)}</title>"
    yield box(0, 0, WIDTH, height, "white")
    yield from draw_header(title)
    for place, case in enumerate(cases):
        yield from draw_case(HEADER_HEIGHT + CASE_HEIGHT * place, case)
    yield rule(bottom)
    yield text(MARGIN, bottom + 28, "Geometric mean", weight="bold")
    yield draw_speed_up(bottom + 30, statistics.geometric_mean(case.speed_up for case in cases))
    yield "</svg>"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a file with the output of bench-solve on an H100")
    arguments = parser.parse_args()
    try:
        cases = read_cases(arguments.results, Path(__file__).with_name("peers_h100.tsv"))
    except (OSError, ValueError) as error:
        parser.error(str(error))
    svg = "\n".join(draw("Set-up plus solve on one H100, beside the best tuned peer", cases))
    print(svg.encode("ascii", "xmlcharrefreplace").decode())


if __name__ == "__main__":
    main()
