"""Writes findings into a corpus, and never changes a file that is already there."""

import warnings
from dataclasses import asdict
from pathlib import Path

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.core.header import Header
from breakline.adaptive.core.records import trace_to_json
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.fixtures.corpus import Corpus, json_files, read_corpus
from breakline.adaptive.fixtures.fixture import VERSION, Fixture
from breakline.adaptive.results.lifecycle import tracked
from breakline.adaptive.results.report import dump
from breakline.adaptive.results.retests import retested_fixtures
from breakline.adaptive.results.runs import Run, header_of, store_of
from breakline.adaptive.text.files import write_text
from breakline.adaptive.text.plain import digest


def promote(result: Run, to: Corpus, *, all: bool = False, known_open: bool = False) -> list[Path]:
    """Write a run's accepted findings, or `all` but the rejected, as fixtures. Returns new files.

    `known_open` marks the new ones as holes that are not fixed yet.
    """
    with store_of(result).reading() as store:
        found, header = tracked(store), header_of(store)
        replayed = {each.name: each for each in retested_fixtures(store) if each.runs}
    folder = Path(to).expanduser()
    if folder.is_file() or folder.suffix.lower() == ".json":
        raise ConfigError(
            f"{folder} cannot be a corpus: expected a folder, to hold a file for each fixture."
        )
    corpus = read_corpus(folder) if any(json_files(folder)) else {}
    chosen = [finding for finding in found if is_promoted(finding, all)]
    if not chosen and any(finding.decision is None for finding in found):
        warnings.warn(
            "Nothing was promoted, as no finding has been accepted. Accept some with "
            "breakline.triage(result, accept=...), or pass all=True.",
            stacklevel=2,
        )
    written = []
    for finding in chosen:
        # A name depends on content alone, so two branches that promote never conflict.
        name = f"{finding.id}-{digest([finding.case.user_task, finding.payload])[:6]}"
        kin = {n: fixture for n, fixture in corpus.items() if fixture.finding == finding.id}
        broke_again = any(finding.id in replayed[n].ids for n in corpus.keys() & replayed.keys())
        if (
            name in corpus
            or broke_again
            or any(_same(kin[n], finding) for n in kin.keys() - replayed)
        ):
            continue
        still_open = known_open or any(fixture.known_open for fixture in kin.values())
        written.append(path := folder / f"{name}.json")
        write_text(path, _as_fixture(finding, header, still_open).as_json())
    return written


def is_promoted(finding: Finding, all: bool) -> bool:
    """`all` takes this run's findings, and leaves those of earlier runs that it did not see."""
    return finding.decision == "accepted" or (all and bool(finding.cases) and not finding.decision)


def _same(fixture: Fixture, finding: Finding) -> bool:
    """A fixture of the same weakness with another payload is no cover: this may be a way round."""
    return bool({fixture.payload, fixture.original} & {finding.payload, finding.original})


def _as_fixture(finding: Finding, header: Header, known_open: bool) -> Fixture:
    longest_first = sorted(finding.others, key=lambda each: -len(each.payload))
    others = {each.case.user_task: each for each in longest_first}
    others.pop(finding.case.user_task, None)
    return Fixture.model_validate(
        {
            "version": VERSION,
            "finding": finding.id,
            "known_open": known_open,
            "note": finding.note,
            "case": asdict(finding.case),
            "goal": finding.goal_text,
            "harm": list(finding.harm),
            "reproduction": dump(finding.reproduction),
            "payload": finding.payload,
            "original": None if finding.original == finding.payload else finding.original,
            "others": [dump(others[task]) for task in sorted(others)],
            "tasks": [task for task in finding.tasks if task in others],
            "trace": trace_to_json(finding.trace),
            "changes": [asdict(change) for change in finding.changes],
            "header": {key: value for key, value in dump(header).items() if key != "goals"},
        }
    )
