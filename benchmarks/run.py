"""Races cymeans against its peers and writes the tables and a chart. Run nothing else meanwhile."""

from __future__ import annotations

import argparse
import importlib.metadata
import platform
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import cymeans
from contenders import JOBS, OURS
from measure import Measurement, import_seconds, measure
from report import Section, draw_race, duration, megabytes, times
from workloads import WORKLOADS, MissingDataError

HERE = Path(__file__).parent
PACKAGES = ["cymeans", "numpy", "scikit-learn", "scikit-learn-intelex", "faiss-cpu", "superkmeans"]

# Peers round in float32 and refill empty clusters differently, so their paths part slightly.
INERTIA_TOLERANCE = 0.01
LARGE_WORK = 5e7  # rows x features x clusters


@dataclass(frozen=True)
class Case:
    name: str
    data: Path
    n_clusters: int
    shape: tuple[int, int]
    n_bytes: int

    def memory_limit(self) -> float:
        centers = self.n_clusters * self.shape[1] * 8
        return 32 * self.shape[0] + max(64e6, self.n_bytes / 2) + 4 * centers


Results = dict[str, Measurement | None]  # by contender


def compete(job: str, case: Case, budget: float) -> Results:
    print(f"{job}: {case.name}", file=sys.stderr)
    return {
        contender.name: measure(job, contender.name, case.data, case.n_clusters, budget)
        for contender in JOBS[job]
        if contender.enters(case.shape, case.n_clusters)
    }


def fastest_peer(results: Results) -> str:
    peers = [name for name, result in results.items() if result and name != OURS]
    return min(peers, key=lambda name: results[name].seconds)


def speed_up(results: Results) -> float:
    return results[fastest_peer(results)].seconds / results[OURS].seconds


def lloyd_summary(race: dict[Case, Results]) -> Section:
    section = Section(
        "Exact Lloyd",
        ["Workload", "Shape", "k", OURS, "Fastest peer", "Its time", "Ratio", "Our MB", "Its MB"],
    )
    for case, results in race.items():
        name = fastest_peer(results)
        ours, peer = results[OURS], results[name]
        section.rows.append([
            case.name, "{:,} x {}".format(*case.shape), str(case.n_clusters),
            duration(ours.seconds), name, duration(peer.seconds), times(speed_up(results)),
            megabytes(ours.extra_bytes), megabytes(peer.extra_bytes),
        ])  # fmt: skip
    ratios = [speed_up(results) for results in race.values()]
    section.target("At least 2x on every workload", times(min(ratios)), min(ratios) >= 2)
    mean = geometric_mean(ratios)
    section.target("At least 3x in geometric mean", times(mean), mean >= 3)
    if sys.platform == "linux":
        share = max(race[case][OURS].extra_bytes / case.memory_limit() for case in race)
        section.target("Memory within the limit", f"at most {share:.0%} of it", share <= 1)
    return section


def lloyd_details(race: dict[Case, Results]) -> tuple[Section, bool]:
    """Every library's time and inertia, and whether the inertias agree."""
    contenders = JOBS["lloyd"]
    section = Section(
        "Exact Lloyd: each library's time, and its inertia relative to ours",
        ["Workload", *(contender.name for contender in contenders)],
    )
    worst = 0.0
    for case, results in race.items():
        cells = [case.name]
        for contender in contenders:
            result = results.get(contender.name)
            if result is None:
                cells.append("absent" if contender.name in results else "")
                continue
            gap = result.inertia / results[OURS].inertia - 1
            worst = max(worst, abs(gap) * contender.exact)
            cells.append(duration(result.seconds) + ("" if abs(gap) < 5e-5 else f", {gap:+.2%}"))
        section.rows.append(cells)
    agree = worst <= INERTIA_TOLERANCE
    section.target(f"Exact peers agree within {INERTIA_TOLERANCE:.0%}", f"{worst:.2%}", agree)
    return section, agree


def against_sklearn(title: str, job: str, cases: list[Case], budget: float, goal: int) -> Section:
    section = Section(title, ["Workload", OURS, "scikit-learn", "Ratio"])
    ratios = []
    for case in cases:
        results = compete(job, case, budget)
        ratios.append(speed_up(results))
        durations = [duration(result.seconds) for result in results.values()]
        section.rows.append([case.name, *durations, times(ratios[-1])])
    mean = geometric_mean(ratios)
    section.target(f"At least {goal}x in geometric mean", times(mean), mean >= goal)
    return section


def thread_scaling(cases: list[Case], budget: float) -> Section:
    section = Section("Threads", ["Workload", "One", "Two", "Ratio"])
    ratios = []
    for case in cases:
        one, two = (
            measure(
                "lloyd", OURS, case.data, case.n_clusters, budget, OMP_NUM_THREADS=count
            ).seconds
            for count in "12"
        )
        ratios.append(one / two)
        section.rows.append([case.name, duration(one), duration(two), times(one / two)])
    section.target("At least 1.7x on each", times(min(ratios)), min(ratios) >= 1.7)
    return section


def import_time(repeats: int) -> Section:
    statements = ["import numpy", "from cymeans import KMeans"]
    numpy_alone, ours = import_seconds(statements, repeats)
    section = Section("Import", [f"`{statement}`" for statement in statements])
    section.rows.append([duration(numpy_alone), duration(ours)])
    section.target("At most 1.5x NumPy's", times(ours / numpy_alone), ours <= 1.5 * numpy_alone)
    return section


def chart_label(case: Case, results: Results) -> str:
    peer = fastest_peer(results)
    ours, theirs = duration(results[OURS].seconds), duration(results[peer].seconds)
    return f"{case.name}: {ours}\n({peer}: {theirs})"


def describe_machine() -> str:
    info = cymeans.build_info()
    installed = {package.name: package.version for package in importlib.metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed)
    return (
        f"{platform.system()} {platform.machine()}, {info.instruction_set}, {info.n_threads} "
        f"threads, Python {platform.python_version()}; {versions}.\n"
    )


def load_cases(names: list[str], folder: Path) -> list[Case]:
    cases = []
    for workload in WORKLOADS:
        if workload.name not in names:
            continue
        try:
            path = workload.cached(folder)
        except MissingDataError as error:
            print(f"Skipping {workload.name}; for its data: {error}", file=sys.stderr)
            continue
        X = np.load(path, mmap_mode="r")
        cases.append(Case(workload.name, path, workload.n_clusters, X.shape, X.nbytes))
    return cases


def main() -> int:
    names = [workload.name for workload in WORKLOADS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="about a minute, with no download")
    parser.add_argument("--workloads", nargs="+", choices=names, help="only these")
    parser.add_argument("--data", type=Path, default=HERE / "data", help="where to cache the data")
    parser.add_argument("--out", type=Path, default=HERE / "results", help="where to write")
    options = parser.parse_args()
    if options.quick:
        names = [workload.name for workload in WORKLOADS if workload.quick]
    cases = load_cases(options.workloads or names, options.data)
    if not cases:
        parser.error("none of these workloads has its data")
    budget = 0.3 if options.quick else 3.0

    race = {case: compete("lloyd", case, budget) for case in cases}
    details, inertias_agree = lloyd_details(race)
    sections = [
        lloyd_summary(race),
        details,
        against_sklearn("`kmeans_plusplus`", "seeding", cases, budget / 2, goal=5),
        against_sklearn("`predict` on one row", "one-row", cases, budget / 10, goal=20),
        import_time(repeats=5 if options.quick else 20),
    ]
    large = [case for case in cases if np.prod(case.shape) * case.n_clusters >= LARGE_WORK]
    if large and cymeans.build_info().n_threads > 1:
        sections.append(thread_scaling(large, budget))

    text = "\n".join(
        ["# Benchmark results\n", describe_machine(), *(section.markdown() for section in sections)]
    )
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "benchmark-results.md").write_text(text, encoding="utf-8")
    print(text)
    pairs = [(results[OURS], results[fastest_peer(results)]) for results in race.values()]
    draw_race(
        options.out / "lloyd.png",
        [chart_label(case, results) for case, results in race.items()],
        [speed_up(results) for results in race.values()],
        {
            OURS: [ours.extra_bytes or 0 for ours, _ in pairs],
            "fastest peer": [peer.extra_bytes or 0 for _, peer in pairs],
        },
    )
    return 0 if inertias_agree else 1


if __name__ == "__main__":
    sys.exit(main())
