"""Adds fixtures to a plan: to re-test, and for searches to start from."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.finding import Retest
from breakline.adaptive.core.header import CorpusInfo
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.text.plain import digest


def with_fixtures(
    plan: Plan, fixtures: Mapping[str, Retest], known_open: Collection[str], *, replayed: bool
) -> Plan:
    known: defaultdict[str, list[tuple[Case, Payload]]] = defaultdict(list)
    for finding in (each.finding for each in fixtures.values()):
        payload = Payload(finding.payload, recipe=finding.recipe)
        known[finding.case.injection_task].append((finding.case, payload))
    corpus = CorpusInfo(
        hash=digest(
            [(name, each.finding.exploits, each.needed) for name, each in fixtures.items()]
        ),
        fixtures=len(fixtures),
        known_open=list(known_open),
        open_findings=[fixtures[name].finding.id for name in known_open],
    )
    return replace(
        plan,
        retests={**plan.retests, "fixture": fixtures} if replayed else plan.retests,
        adaptive=plan.adaptive and replace(plan.adaptive, known=dict(known)),
        corpus=corpus,
    )
