"""Runs one program of each kind at two sizes, a factor of ten apart, within one memory limit."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

MEMORY = "128MiB"
ROWS, COLUMNS = 4001, 4999
ARRAY_PROGRAMS = [
    "(sin(x) * x[::-1]).sum()",
    "((x - x.mean(axis=0)) / x.std(axis=0)).max()",
    "(x.T.ravel() * x.ravel()).sum()",
    "cumsum(x, axis=0).max()",
    "sort(x, axis=0)[::2].sum()",
    "sort(x.ravel())[::2].sum()",
    "median(x)",
    "x[(x[:, 0] * len(x)).astype('int64')].max()",
    "x.rolling(50, axis=0).mean()[49:].max()",
    "histogram(x, 100)[0].max()",
    "gaussian_filter(x, 2).max()",
    "label(x > 0.7)[1]",
]
TABLE_PROGRAMS = [
    "t[t.v > 50].w.sum()",
    "t.groupby('word').v.sum().max()",
    "t.groupby('kind').w.median().max()",
    "t[['far', 'w']].sort_values('far').w.diff().max()",
    "t.drop_duplicates('id').w.sum()",
    "t.merge(d, on='id').z.sum()",
    "t.w.rolling(100).mean().max()",
]


def measure(ndtile: Path, program: str, stats: Path) -> tuple[float, int]:
    """Gives the seconds and the peak resident MiB."""
    command = [str(ndtile), "eval", program, "--memory", MEMORY, "--stats", str(stats)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{program} failed")
    return json.loads(stats.read_text())["seconds"], usage.ru_maxrss >> 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ndtile", type=Path, default=Path("target/release/ndtile"))
    parser.add_argument("--data", type=Path, default=Path("target/survey"), help="the survey's")
    given = parser.parse_args()
    tables = [f"read_parquet('{given.data / name}.parquet')" for name in ("t", "by_id")]

    def arrays(scale: int) -> str:
        return f"x = random(({scale * ROWS}, {COLUMNS}), seed=1)"

    def rows(scale: int) -> str:
        return f"t = pd.concat([{', '.join(tables[:1] * scale)}]); d = {tables[1]}"

    for inputs, programs in ((arrays, ARRAY_PROGRAMS), (rows, TABLE_PROGRAMS)):
        for program in programs:
            (short, low), (long, high) = (
                measure(given.ndtile, f"{inputs(scale)}; {program}", given.data / "stats.json")
                for scale in (1, 10)
            )
            times = f"{short:6.2f} s {long:6.2f} s {long / short:5.1f}x"
            print(f"{times} {low:4} MiB {high:4} MiB  {program}", flush=True)


if __name__ == "__main__":
    main()
