"""The steps that need NumPy, each run in a process of its own by compare.py.

Usage: worker.py SCALE FOLDER ROW (make | time PEER GIVE_UP | check PEER...)
"""

import json
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import inputs
import tables
from algebra import KNOWN
from measure import REPEATS, UNFINISHED, answer_path, discard
from peers import PEERS, on_analysis
from rows import Row, table
from workloads import ANALYSES


def time_peer(row: Row, folder: Path, peer: str, give_up: float) -> float:
    """Saves the peer's answer. A first timed run of over `give_up` seconds is not repeated."""
    prepare = partial(on_analysis, peer) if row.name in ANALYSES else PEERS[peer]
    work = prepare(row, folder / row.x.file)
    answer, unfinished = (answer_path(folder, row, side) for side in (peer, UNFINISHED))
    discard(answer)
    discard(unfinished)
    result = work()
    if row.is_saved:
        unfinished.rename(answer)
    elif row.key:
        tables.save(result, answer)
    else:
        np.save(answer, np.asarray(result))
    times: list[float] = []
    while len(times) < REPEATS and not (times and times[0] > give_up):
        discard(unfinished)
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def load(path: Path) -> Any:
    # Imported here, so that the peaks of the peers that do not use it leave it out.
    import zarr

    if path.suffix == ".parquet":
        return tables.last_column(path)
    if path.suffix == ".json":
        return np.array(json.loads(path.read_text()))
    return zarr.open_array(path)[...] if path.is_dir() else np.load(path)


def agrees(row: Row, folder: Path, peer: str) -> bool:
    paths = [answer_path(folder, row, side) for side in ("ndtile", peer)]
    if row.key:
        return tables.agree(row, *paths)
    ours, theirs = map(load, paths)
    # The peers count in int32 or int64, and some widen float32.
    is_loose = row.name in ANALYSES and ours.dtype.kind == theirs.dtype.kind
    if ours.shape != theirs.shape or not (is_loose or ours.dtype == theirs.dtype):
        return False
    return bool(np.abs(ours - theirs).max() <= row.tolerance * np.abs(theirs).max())


def is_as_known(row: Row, folder: Path) -> bool:
    """Holds each element to the tolerance, so that the smallest singular values count too."""
    known = KNOWN[row.name](row.x, folder / row.x.file)
    ours = load(answer_path(folder, row, "ndtile"))
    return bool(ours.shape == known.shape and np.allclose(ours, known, row.tolerance, 0))


def main() -> None:
    scale, folder_name, name, step, *rest = sys.argv[1:]
    folder = Path(folder_name)
    row = next(row for row in table(float(scale)) if row.name == name)
    if step == "make":
        for spec in filter(None, (row.y, row.x)):
            if not (folder / spec.file).exists():
                inputs.make(spec, folder)
    elif step == "time":
        print(time_peer(row, folder, rest[0], float(rest[1])))
    else:
        verdicts = {peer: agrees(row, folder, peer) for peer in rest}
        if row.name in KNOWN:
            verdicts["the known answer"] = is_as_known(row, folder)
        print(json.dumps(verdicts))


if __name__ == "__main__":
    main()
