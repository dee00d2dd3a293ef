"""Times ndtile beside its peers, checks that the answers agree, and prints a Markdown table."""

import argparse
import json
import os
import subprocess
import sys
import venv
from dataclasses import asdict
from pathlib import Path

from measure import Bench, Measurement, run
from rows import Row, table

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
WORK = ROOT / "target" / "compare"
HEADER = ("row", "ndtile", "peak", "peers", "fastest peer", "its peak", "ratio", "bar", "answers")
# What a process may take beyond its memory limit.
SLACK_MIB = 64


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/compare/run", description=__doc__)
    add = parser.add_argument
    names = ", ".join(row.name for row in table(1))
    add("filters", nargs="*", metavar="ROW", help=f"part of a row's name: {names}")
    add(
        "--venv",
        type=Path,
        default=os.environ.get("NDTILE_COMPARE_VENV"),
        help="an environment that has the peers (or set NDTILE_COMPARE_VENV); default: make one",
    )
    add("--ndtile", type=Path, help="the binary to time; default: cargo build --release")
    add("--data", type=Path, default=WORK, help="the folder for inputs and answers, 33 GB")
    add("--scale", type=float, default=1.0, help="shrink the inputs, to test this script")
    add("--saved-peers", action="store_true", help="run only ndtile, against the peers' last times")
    return parser.parse_args()


def install_peers() -> Path:
    folder, requirements = WORK / "venv", HERE / "requirements.txt"
    installed = folder / requirements.name
    if not installed.exists() or installed.read_text() != requirements.read_text():
        print("installing the peers", file=sys.stderr)
        venv.create(folder, with_pip=True)
        run(folder / "bin" / "python", "-m", "pip", "install", "--quiet", "-r", requirements)
        installed.write_text(requirements.read_text())
    return folder


def build_ndtile(rows: list[Row]) -> Path:
    """Builds as a user would: without the flags that could name this machine's CPU."""
    environment = {name: value for name, value in os.environ.items() if "RUSTFLAGS" not in name}
    command = ["cargo", "build", "--release", "--message-format=json-render-diagnostics"]
    if any(row.name.startswith("algebra") for row in rows):
        command += ["--features", "linalg", "--bins", "--example", "learn_speed"]
    output = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
    built = (json.loads(line).get("executable") for line in output.splitlines())
    return Path(next(path for path in built if path and Path(path).stem == "ndtile"))


def peer_times(bench: Bench, row: Row, *, saved: bool) -> dict[str, Measurement]:
    path = bench.folder / f"{row.name}.peers.json"
    if not saved:
        peers = bench.time_peers(row)
        path.write_text(json.dumps({peer: asdict(result) for peer, result in peers.items()}))
        return peers
    if not path.exists():
        sys.exit(f"{row.name} has no saved times: run it once without --saved-peers")
    return {peer: Measurement(**result) for peer, result in json.loads(path.read_text()).items()}


def cells(
    row: Row, ours: Measurement, peers: dict[str, Measurement], verdicts: dict[str, bool]
) -> tuple[str, ...]:
    own = (row.name, f"{ours.seconds * 1e3:.0f} ms", f"{ours.peak_bytes >> 20} MiB")
    answers = "agree" if verdicts else "not compared"
    if disagreeing := [side for side, agrees in verdicts.items() if not agrees]:
        answers = f"**differ** from {', '.join(disagreeing)}"
    if not peers:
        most = int(row.memory.removesuffix("MiB")) + SLACK_MIB
        bar = f"{most} MiB" + ("" if ours.peak_bytes <= most << 20 else " **missed**")
        return (*own, "", "", "", "", bar, answers)
    ranked = sorted(peers.items(), key=lambda item: item[1].seconds)
    fastest, best = ranked[0]
    ratio = best.seconds / ours.seconds
    return (
        *own,
        ", ".join(f"{peer} {result.seconds * 1e3:.0f}" for peer, result in ranked),
        f"{fastest} {best.seconds * 1e3:.0f} ms",
        f"{best.peak_bytes >> 20} MiB",
        f"{ratio:.2f}x",
        f"{row.bar:g}x" + ("" if ratio >= row.bar else " **missed**"),
        answers,
    )


def print_line(line: tuple[str, ...]) -> None:
    print(f"| {' | '.join(line)} |", flush=True)


def main() -> None:
    given = options()
    rows = table(given.scale)
    for part in given.filters:
        if not any(part in row.name for row in rows):
            sys.exit(f"no row's name contains {part!r}; --help lists them")
    rows = [row for row in rows if any(part in row.name for part in given.filters or [""])]
    bench = Bench(
        python=(given.venv or install_peers()) / "bin" / "python",
        ndtile=(given.ndtile or build_ndtile(rows)).resolve(),
        folder=given.data.resolve() / f"scale-{given.scale:g}",
        scale=given.scale,
    )
    for row in rows:
        bench.prepare(row)

    if given.saved_peers:
        print("**For tuning only:** the peers' times are from an earlier run, not side by side.\n")
    if given.scale != 1:
        print(f"**Inputs scaled by {given.scale:g}:** the bars are set for the full size.\n")
    print_line(HEADER)
    print_line(("---",) * len(HEADER))
    all_agree = True
    for row in rows:
        peers = peer_times(bench, row, saved=given.saved_peers)
        ours = bench.time_ndtile(row)
        verdicts = bench.verdicts(row)
        print_line(cells(row, ours, peers, verdicts))
        all_agree &= all(verdicts.values())
    sys.exit(0 if all_agree else "some answers differ")


if __name__ == "__main__":
    try:
        main()
    except (subprocess.CalledProcessError, OSError) as error:
        sys.exit(str(error))
