"""Times many single operations beside their peers, and ranks them by ratio."""

import argparse
import contextlib
import json
import math
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import survey_arrays
import survey_tables
from survey_cases import Case, Trial, Work, read_cases

REPEATS = 3
# A peer this many times slower than the best so far cannot win on a repeat.
HOPELESS = 3
# Nor does a run of this many seconds need a warm-up.
LONG_SECONDS = 0.7
RUST_INPUT = "f64"
KINDS = {"arrays": survey_arrays.trial, "tables": survey_tables.trial}


@dataclass(frozen=True)
class Outcome:
    case: Case
    seconds: float
    peer: str
    peer_seconds: float
    fault: str

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds

    def __str__(self) -> str:
        times = f"{self.seconds * 1e3:8.1f} ms {self.peer:>11} {self.peer_seconds * 1e3:7.1f}"
        return f"{self.ratio:6.2f}x {times}  {self.case} {self.fault}".rstrip()


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("kind", choices=KINDS)
    add("pattern", nargs="?", default="", help="a regular expression for '[input] program'")
    add("--ndtile", type=Path, default=Path("target/release/ndtile"))
    add("--data", type=Path, default=Path("target/survey"), help="the folder for inputs")
    add("--saved-peers", action="store_true", help="use the peers' last times, and check nothing")
    add("--cold", action="store_true", help="time ndtile with no warm-up in its process")
    add("--rust", type=Path, help="the example survey_interfaces, to time the Rust API as well")
    return parser.parse_args()


def best_time(work: Work, rival: float) -> tuple[float, Any]:
    best, answer = math.inf, None
    for run in range(1 + REPEATS):
        start = time.perf_counter()
        answer = work()
        best = min(best, time.perf_counter() - start)
        if run and (best > HOPELESS * rival or best > LONG_SECONDS):
            break
    return best, answer


def time_peers(trial: Trial) -> tuple[dict[str, float], Any]:
    """Gives each peer's time, and the first one's answer. Only that one must know the program."""
    (name, first), *others = trial.peers()
    seconds, answer = best_time(first, math.inf)
    times = {name: seconds}
    for name, work in others:
        with contextlib.suppress(Exception):
            times[name] = best_time(work, min(times.values()))[0]
    return times, answer


def evaluate(ndtile: Path, *arguments: str | Path) -> None:
    subprocess.run([ndtile, "eval", *arguments], capture_output=True, text=True, check=True)


def time_ndtile(ndtile: Path, arguments: list[str | Path], scratch: Path) -> float:
    stats, best = scratch / "stats.json", math.inf
    for _ in range(REPEATS):
        evaluate(ndtile, *arguments, "--stats", stats)
        best = min(best, json.loads(stats.read_text())["seconds"])
        if best > LONG_SECONDS:
            break
    return best


def outcomes(given: argparse.Namespace) -> Iterator[Outcome]:
    scratch = given.data / "scratch"
    scratch.mkdir(parents=True, exist_ok=True)
    path = given.data / f"{given.kind}.peers.json"
    saved: dict[str, dict[str, float]] = json.loads(path.read_text()) if path.exists() else {}
    for case in read_cases(given.kind):
        if not re.search(given.pattern, str(case)):
            continue
        trial, fault, seconds = KINDS[given.kind](case, given.data), "", math.inf
        try:
            if not given.saved_peers or str(case) not in saved:
                saved[str(case)], answer = time_peers(trial)
                path.write_text(json.dumps(saved))
                evaluate(given.ndtile, *trial.checked)
                fault = "" if trial.agrees(answer) else "**differs**"
            seconds = time_ndtile(given.ndtile, trial.cold if given.cold else trial.timed, scratch)
        except subprocess.CalledProcessError as error:
            fault = f"**fails**: {error.stderr.strip()}"
        peer, peer_seconds = min(saved[str(case)].items(), key=lambda item: item[1])
        yield Outcome(case, seconds, peer, peer_seconds, fault)


def through_rust(example: Path, folder: Path, found: list[Outcome]) -> dict[str, list[Outcome]]:
    """The cases that the example has too, by each interface."""
    known = {o.case.program: o for o in found if o.case.input == RUST_INPUT}
    output = subprocess.check_output([example, folder / f"{RUST_INPUT}.npy"], text=True)
    by_interface: dict[str, list[Outcome]] = {"command": [], "LazyArray": [], "DynArray": []}
    for typed, dynamic, program in (line.split(" ", 2) for line in output.splitlines()):
        if outcome := known.get(program):
            times = (outcome.seconds, float(typed), float(dynamic))
            for listed, seconds in zip(by_interface.values(), times, strict=True):
                listed.append(replace(outcome, seconds=seconds))
    return by_interface


def summarise(title: str, found: list[Outcome]) -> None:
    large = [outcome for outcome in found if outcome.ratio and not outcome.case.is_small]
    if large:
        slower = sorted((o for o in large if o.ratio < 1), key=lambda outcome: outcome.ratio)
        mean = statistics.geometric_mean(outcome.ratio for outcome in large)
        print(
            f"\n{title}, {len(large)} large cases: geometric mean {mean:.2f}x, {len(slower)} slower"
        )
        print(*slower, sep="\n")


def main() -> None:
    given, found = options(), []
    for outcome in outcomes(given):
        print(outcome, flush=True)
        found.append(outcome)
    summarise(given.kind, found)
    if given.rust:
        for interface, listed in through_rust(given.rust, given.data, found).items():
            summarise(interface, listed)
    sys.exit("some answers differ or fail" if any(outcome.fault for outcome in found) else 0)


if __name__ == "__main__":
    main()
