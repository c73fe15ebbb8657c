"""Plots of the sections whose tables are too long to read."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from matplotlib.figure import Figure

from ..common.style import series, subplots
from .tables import three_digits
from .timing import Row


def against_size(rows: list[Row], pattern: str, label: str) -> Figure:
    """A line for each featurizer and its peer. ``pattern`` finds the featurizer and the size in a job's name."""
    lines: dict[str, dict[int, Row]] = defaultdict(dict)
    for row in rows:
        if found := re.fullmatch(pattern, row.job):
            lines[found[1]][int(found[2].replace(",", ""))] = row
    figure, axes = subplots(size=(7.5, 4.2))
    for index, (name, line) in enumerate(lines.items()):
        axes.loglog(list(line), [row.seconds for row in line.values()], label=name, **series(index))
        if peer := {size: row.peer_seconds for size, row in line.items() if row.peer}:
            style = {"linestyle": "--", "markerfacecolor": "white", **series(index)}
            axes.loglog(list(peer), list(peer.values()), label=f"{name}, DScribe", **style)
    axes.set(xlabel=label, ylabel="Time (s)")
    figure.legend(loc="outside right upper")
    return figure


def job_by_job(rows: list[Row]) -> Figure:
    """Each job's time, joined to its peer's, with their ratio."""
    figure, axes = subplots(size=(9, 1.1 + 0.25 * len(rows)))
    peers = {place: row.peer_seconds for place, row in enumerate(rows) if row.peer_seconds}
    axes.hlines(list(peers), [rows[place].seconds for place in peers], list(peers.values()), color="0.8")
    axes.semilogx([row.seconds for row in rows], range(len(rows)), linestyle="", label="periodic_cm", **series(0))
    axes.semilogx(list(peers.values()), list(peers), linestyle="", label="Peer", **series(1))
    for place, seconds in peers.items():
        ours, style = rows[place].seconds, {"textcoords": "offset points", "va": "center", "fontsize": 8}
        axes.annotate(f"{three_digits(seconds / ours)}×", (max(ours, seconds), place), (7, 0), **style)
    axes.set_yticks(range(len(rows)), [row.job for row in rows], fontsize=9)
    axes.margins(x=0.12)  # room for the ratios
    axes.set(xlabel="Time (s)", ylim=(len(rows) - 0.3, -0.7))
    if peers:
        figure.legend(loc="outside upper right", ncols=2)
    return figure


PLOTS: dict[str, Callable[[list[Row]], Figure]] = {
    "single": partial(against_size, pattern=r"(\w+), (\d+) sites, sorted", label="Sites"),
    "scaling": partial(against_size, pattern=r"(\w+), ([\d,]+) row\(s\)", label="Structures"),
    "cells": partial(against_size, pattern=r"(.+), (\d+) sites", label="Sites"),
    "growth": partial(against_size, pattern=r"(\w+), ([\d,]+) row\(s\)", label="Structures"),
    "predictions": job_by_job,
    "interfaces": job_by_job,
    "gradients": job_by_job,
    "spins": job_by_job,
}
