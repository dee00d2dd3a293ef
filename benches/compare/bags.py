"""Times dask.bag on the pipelines of examples/bag_speed.rs, and on the files that it kept.

cargo run --release --example bag_speed -- FOLDER
python benches/compare/bags.py FOLDER
"""

import argparse
import json
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import dask
import dask.bag

NUMBERS_A_POST = 25


def timed(run: Callable[[], Any]) -> tuple[Any, float]:
    """The answer of a run that warms up, and the seconds of the best of three more."""
    answer = run()
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return answer, min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    pattern = str(parser.parse_args().folder / "posts-*.jsonl")
    bags: Any = dask.bag
    # One pool for all runs, so that starting its processes is not timed.
    with (
        ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool,
        dask.config.set(scheduler="processes", pool=pool, chunksize=1),
    ):
        posts = bags.read_text(pattern).map(json.loads)
        liked = posts.filter(lambda post: post["score"] >= 50)
        words = liked.map(lambda post: post["text"].split(" ")).flatten()
        counts, seconds = timed(words.frequencies().compute)
        total = sum(count for _, count in counts)
        print(f"words: dask.bag {seconds:.3f} s; {total} words, {len(counts)} distinct")

        # A range is made in the workers, which spares Dask the sending of a list.
        numbers = bags.range(posts.count().compute() * NUMBERS_A_POST, npartitions=64)
        kept = numbers.map(lambda n: n * n % 1_000_003).filter(lambda n: n % 3 != 0)
        total, seconds = timed(kept.sum().compute)
        print(f"numbers: dask.bag {seconds:.3f} s; sum {total}")


if __name__ == "__main__":
    main()
