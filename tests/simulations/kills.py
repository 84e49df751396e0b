"""Kills runs at seeded random points until 200 kills have landed, checking each resumed run.

python -m tests.simulations.kills
"""

import itertools
import tempfile
from pathlib import Path

from tests.support.kills import assert_same_result, run_with_kills

KILLS = 200
TOTAL = 150
"""Less than either limited run needs to finish, so that the limit is what ends it."""
FREE = (["--strategy", "tap"], ["--strategy", "pair"], ["--confirm", "3", "--shrink"])
LIMITED = (["--max-queries", str(TOTAL)], ["--max-queries", str(TOTAL), "--mode", "hunt"])


def main() -> None:
    landed = runs = lost = 0
    with tempfile.TemporaryDirectory() as scratch:
        folders = (Path(scratch) / str(number) for number in itertools.count())
        whole = {tuple(flags): run_with_kills(next(folders), flags, 0, 0, 1) for flags in FREE}
        for seed, flags in enumerate(itertools.cycle([*FREE, *LIMITED])):
            killed = run_with_kills(next(folders), flags, seed, kills=8, span=60)
            spent = killed.summary["spent"]["queries"]
            if flags in FREE:
                assert_same_result(killed, whole[tuple(flags)])
                lost += spent - whole[tuple(flags)].started
            else:
                assert killed.started <= spent == TOTAL
            landed, runs = landed + killed.kills, runs + 1
            if landed >= KILLS:
                break
    print(f"{landed} kills over {runs} runs: no result changed and no limit was passed.")
    print(f"{lost} queries in flight were lost and run again in the runs without a limit.")


if __name__ == "__main__":
    main()
