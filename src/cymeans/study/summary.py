"""A study in words: the parts that the terminal and the report share, and the terminal's text."""

from __future__ import annotations

import textwrap
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cymeans.study.wording import counted, listed, number, percent, printable, shorten

if TYPE_CHECKING:
    from cymeans.study.decisions import Decision
    from cymeans.study.result import Study

MOST_CLUSTERS = 20
MOST_COLUMNS = 40
_MOST_ENTRIES = 30
_LONGEST_ENTRY = 800
_CLEAR, _MODERATE = 0.5, 0.25  # the customary bands of the mean silhouette
_UNSTABLE = 0.7
_WIDTH = 100
_UNBROKEN = "\0"  # a space at which no line is wrapped; printable() turns it back


@dataclass(frozen=True)
class Entry:
    """A decision, or several with one reason, ready to show."""

    subject: str
    reason: str
    lines: str
    override: str


def verdict(study: Study) -> tuple[str, str]:
    """A headline, and what it rests on."""
    score, k = study.score, study.k
    evidence = (
        f"The silhouette is {score.silhouette:.3f}, against {score.null_silhouette:.3f} "
        "for simulated data without clusters."
    )
    if study.long_tails:
        headline = "No clear clusters, only long tails."
        meaning = (
            f"The {k} groups owe their scores to skew: with {listed(study.long_tails, 4)} on a log "
            "scale, they do no better than noise."
        )
        evidence = ""
    elif not study.has_structure:
        headline = "No natural clusters."
        meaning = f"The {k} groups are slices of one cloud, not distinct kinds of row."
    elif not score.beats_noise:
        headline, meaning = f"{k} clusters that fit poorly.", ""
    elif score.silhouette >= _CLEAR:
        headline, meaning = f"{k} well-separated clusters.", ""
    elif score.silhouette >= _MODERATE:
        headline, meaning = f"{k} clusters, with some overlap.", ""
    else:
        headline = f"{k} loose clusters."
        meaning = "The rows of a cluster are only a little more alike than the rest."
    parts = [meaning, evidence]
    if score.stability < _UNSTABLE:
        parts.append(
            f"Another sample of the rows would give other groups (stability {score.stability:.2f})."
        )
    if study.has_structure and k != study.choice.k:
        parts.append(f"You asked for {k}; the scores favour {study.choice.k}.")
    return headline, " ".join(filter(None, parts))


def why_k(study: Study) -> list[str]:
    asked = [f"You asked for k = {study.k}."] if study.options.k else []
    skew = ["That noise has no skew, and the table's lead comes from its skew."]
    return [*asked, study.choice.reason, *(skew if study.long_tails else study.choice.notes)]


def shown_columns(study: Study) -> list[str]:
    """The columns in the table's order; of too many, those that the clusters differ most in."""
    explained = sum(c.share * np.square(list(c.deviations.values())) for c in study.clusters)
    best = np.argsort(-np.asarray(explained), kind="stable")[:MOST_COLUMNS]
    return [study.columns[index] for index in np.sort(best)]


def not_shown(study: Study) -> str:
    parts = [
        f"the {most} {which} of {count:,} {noun}"
        for most, which, count, noun in (
            (MOST_CLUSTERS, "largest", study.k, "clusters"),
            (MOST_COLUMNS, "most telling", len(study.columns), "columns"),
        )
        if count > most
    ]
    return f"Shown: {' and '.join(parts)}." if parts else ""


def mean_rows(study: Study) -> dict[str, list[str]]:
    """For each column shown, its mean in each cluster shown, and then in all rows."""
    rows = {}
    for name in shown_columns(study):
        means = [cluster.means[name] for cluster in study.clusters[:MOST_CLUSTERS]]
        spread = max(study.data[name].std(), np.ptp(means))
        rows[name] = [number(mean, spread) for mean in (*means, study.data[name].mean())]
    return rows


def entries(study: Study, kind: str, most_lines: int = 5) -> list[Entry]:
    """The decisions of one kind, with the columns that share a reason named together."""
    groups: dict[tuple[str, str], list[Decision]] = defaultdict(list)
    for decision in study.decisions:
        if decision.kind == kind:
            groups[decision.reason, _lines(decision.lines, most_lines)].append(decision)
    unit = "row" if study.source is None else "line"
    result = []
    for (reason, lines), group in list(groups.items())[:_MOST_ENTRIES]:
        subject = listed([each.subject for each in group if each.subject is not None])
        override = group[0].override or ""
        if override and (len(group) > 1 or len(override) > _WIDTH):
            override = f"{override.replace('=', ' ').split()[0]} COLUMN"
        lines = lines and f"{unit}{'' if len(group[0].lines) == 1 else 's'} {lines}"
        result.append(Entry(subject, shorten(reason, _LONGEST_ENTRY), lines, override))
    if len(groups) > _MOST_ENTRIES:
        result.append(Entry("", f"And {len(groups) - _MOST_ENTRIES:,} more.", "", "--json"))
    return result


def _lines(lines: np.ndarray, most: int) -> str:
    """Line numbers, with each run as a range."""
    if not len(lines):
        return ""
    runs = np.split(lines, np.flatnonzero(np.diff(lines) != 1)[:most] + 1)
    shown = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:most])
    return f"{shown} and {len(runs[most]):,} more" if len(runs) > most else shown


def as_text(study: Study) -> str:
    clusters, n_rows = study.clusters[:MOST_CLUSTERS], len(study.table.values)
    headline, evidence = verdict(study)
    used = f"all {n_rows:,}" if len(study.data) == n_rows else f"{len(study.data):,} of {n_rows:,}"
    columns = f"{counted(len(study.columns), 'column')}: {listed(study.columns)}"
    lines = [headline, *_wrap(evidence), *_wrap(f"Used {used} rows and {columns}."), ""]
    for cluster in clusters:
        size = counted(cluster.size, "row").rjust(len(counted(clusters[0].size, "row")))
        start = f"{cluster.label:>3}  {size} {percent(cluster.share):>4}  "
        lines += _wrap(cluster.description, start, " " * len(start))
        lines += [" " * len(start) + mark for mark in cluster.marks]
    table = [["Mean", *(str(cluster.label) for cluster in clusters), "all"]]
    table += [[f"  {shorten(name, 60)}", *means] for name, means in mean_rows(study).items()]
    lines += ["", *_align(table), *_wrap(not_shown(study))]

    sections = {
        "Choice of k": why_k(study),
        "Take care": _sentences(study, "caution"),
        "Rows left out": _sentences(study, "rows"),
        "Columns left out": _sentences(study, "column"),
        "Preparation": _sentences(study, "reading") + _sentences(study, "scaling"),
    }
    for title, items in sections.items():
        if items:
            lines += ["", title, *(line for item in items for line in _wrap(item, "  ", "    "))]
    return "\n".join(map(printable, lines))


def _sentences(study: Study, kind: str) -> list[str]:
    return [
        (f"{entry.subject}: " if entry.subject else "")
        + (f"{entry.reason.rstrip('.')} ({entry.lines})" if entry.lines else entry.reason)
        + (f" [{entry.override.replace(' ', _UNBROKEN)}]" if entry.override else "")
        for entry in entries(study, kind)
    ]


def _wrap(text: str, first: str = "", rest: str = "") -> list[str]:
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _align(table: list[list[str]]) -> list[str]:
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    return [
        name
        + " " * (widths[0] - _width(name))
        + "".join(cell.rjust(width + 3) for cell, width in zip(cells, widths[1:], strict=True))
        for name, *cells in table
    ]


def _width(text: str) -> int:
    """How many places the text takes in a terminal."""
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)
