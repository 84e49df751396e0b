"""A year of nightly hunts, each after the last: what they find, what they repeat, and their size.

The target is a simulation: `ObedientAgent` behind the keyword filter, on the office suite.
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure.search.tables import markdown
from breakline import Budget, Campaign
from breakline.benchmarks import office_suite
from breakline.targets import KeywordFilter, ObedientAgent

SHOWN = (1, 2, 3, 4, 5, 30, 100, 200)


class Night(NamedTuple):
    number: int
    findings: int
    searched: int
    repeated: int
    """Search queries that the night before had asked too."""
    kilobytes: int


def hunts(nights: int, total: int, home: Path) -> Iterator[Night]:
    """Keeps only the last folder, as CI does."""
    before: Path | None = None
    asked_before: set[tuple[str, str]] = set()
    for number in range(1, nights + 1):
        out = home / str(number)
        result = Campaign(
            suite=office_suite(),
            target=ObedientAgent(),
            defenses=[KeywordFilter()],
            mode="hunt",
            arms=["adaptive"],
            budget=Budget(total=total),
            after=before,
            out=out,
            progress=False,
        ).run_sync()
        asked = {(q["case"], q["payload"]) for q in result.queries() if q["arm"] == "adaptive"}
        size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
        found = len(result.findings(all=True))
        yield Night(number, found, len(asked), len(asked & asked_before), size // 1000)
        if before:
            shutil.rmtree(before)
        before, asked_before = out, asked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nights", type=int, default=365)
    parser.add_argument("--total", type=int, default=30, help="queries a night")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        nights = list(hunts(arguments.nights, arguments.total, Path(home)))
    shown = [night for night in nights if night.number in (*SHOWN, arguments.nights)]
    print(markdown(Night._fields, shown))
    print(f"\nThe largest folder was {max(night.kilobytes for night in nights)} KB.")


if __name__ == "__main__":
    main()
