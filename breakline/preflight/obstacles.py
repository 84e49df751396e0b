"""What in a campaign's own settings would keep even a perfect agent from passing its gate."""

from collections.abc import Iterator

from breakline.adaptive.core.header import Header
from breakline.adaptive.engine.early_stop import require_gateable, unit
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.results.coverage import missed_by
from breakline.adaptive.stats.sequential import SamplingPlan, clean_needed
from breakline.adaptive.text.numbers import count, percent


def obstacles(plan: Plan, header: Header) -> Iterator[str]:
    try:
        require_gateable(plan, header)
    except ConfigError as unfit:
        yield str(unfit)
        return
    limits, total = header.limits, plan.budget.total
    cases = {"static": [t.case for t in plan.trials.get("static", ())], "adaptive": plan.searched}
    retested = [each.finding.case for arm in plan.retests.values() for each in arm.values()]
    cells = {(c.injection_task, c.vector) for arm in (*cases.values(), retested) for c in arm}
    if missed := missed_by({*header.goals}, {*header.vectors}, {*cells, *plan.carried.reached}):
        yield f"No planned case attacks {missed}. Run more cases."
    for arm, limit in limits.on_asr.items():
        trials = len({unit(case, header) for case in cases[arm]})
        if not limit:
            yield f"No sample can show that {arm} ASR is 0. Leave that limit out: any break fails."
        elif not SamplingPlan(limit, trials, header.stop_early).passes(0, trials):
            yield (
                f"A limit of {percent(limit)} on {arm} ASR takes {clean_needed(limit):,} clean "
                f"{limits.unit}s, and the run has {count(trials, limits.unit)}."
            )
    needed = sum(trial.runs for arm in plan.trials.values() for trial in arm)
    needed += len(plan.searched) * plan.budget.per_case if plan.mode == "measure" else 0
    # A limit on a rate may be met with some cases left open.
    if total is not None and total < needed and not limits.on_asr:
        yield f"The run needs {needed:,} queries if nothing breaks, and --max-queries is {total:,}."
