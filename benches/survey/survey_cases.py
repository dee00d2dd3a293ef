"""The lists of cases, and what the survey needs to know to run one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Work = Callable[[], Any]


@dataclass(frozen=True)
class Case:
    input: str
    peers: tuple[str, ...]
    program: str
    # The same work in the words of peers that do not know the program.
    spellings: tuple[str, ...]

    @property
    def is_small(self) -> bool:
        return self.input.startswith("small")

    def __str__(self) -> str:
        return f"[{self.input}] {self.program}"


@dataclass(frozen=True)
class Trial:
    # The arguments of `ndtile eval` that are timed, with a warm-up and without one.
    timed: list[str | Path]
    cold: list[str | Path]
    # Those that save the answer.
    checked: list[str | Path]
    # The first peer's answer is the reference.
    peers: Callable[[], Iterator[tuple[str, Work]]]
    agrees: Callable[[Any], bool]


def read_cases(kind: str) -> Iterator[Case]:
    """Reads lines of `program ## spelling ## ...` under headings of `@ inputs : peers`."""
    inputs, peers = "", ""
    for line in Path(__file__).with_name(f"{kind}.txt").read_text().splitlines():
        if line.startswith("@"):
            inputs, _, peers = line[1:].partition(":")
        elif line and not line.startswith("#"):
            program, *spellings = line.split(" ## ")
            for name in inputs.split():
                yield Case(name, tuple(peers.split()), program, tuple(spellings))
