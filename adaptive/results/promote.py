"""Writes findings into a corpus, and never changes a file that is already there."""

import warnings
from dataclasses import asdict
from pathlib import Path

from breakline.adaptive.core.header import Header
from breakline.adaptive.core.records import trace_to_json
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.fixtures.corpus import Corpus, json_files, read_corpus
from breakline.adaptive.fixtures.fixture import VERSION, Fixture
from breakline.adaptive.results.arms import fixture_figures
from breakline.adaptive.results.findings import Finding
from breakline.adaptive.results.lifecycle import tracked
from breakline.adaptive.results.report import dump
from breakline.adaptive.results.runs import Run, header_of, store_of
from breakline.adaptive.text.files import write_text
from breakline.adaptive.text.plain import digest


def promote(result: Run, to: Corpus, *, all: bool = False, known_open: bool = False) -> list[Path]:
    """Write a run's accepted findings, or `all` of them, as fixtures. Returns the new files.

    `known_open` marks the new ones as holes that are not fixed yet.
    """
    with store_of(result).reading() as store:
        found, header, fixtures = tracked(store), header_of(store), fixture_figures(store)
    folder = Path(to).expanduser()
    if folder.is_file() or folder.suffix.lower() == ".json":
        raise ConfigError(
            f"{folder} cannot be a corpus: expected a folder, to hold a file for each fixture."
        )
    corpus = read_corpus(folder) if any(json_files(folder)) else {}
    chosen = [finding for finding in found if _wanted(finding, all)]
    if not chosen and any(finding.decision is None for finding in found):
        warnings.warn(
            "Nothing was promoted, as no finding has been accepted. Accept some with "
            "breakline.triage(result, accept=...), or pass all=True.",
            stacklevel=2,
        )
    replayed = fixtures.cases if fixtures else ()
    broke_again = {row.name: row.broke > 0 for row in replayed if row.runs}
    written = []
    for finding in chosen:
        # A name depends on content alone, so two branches that promote never conflict.
        name = f"{finding.id}-{digest([finding.case.user_task, finding.payload])[:6]}"
        kin = {n: fixture for n, fixture in corpus.items() if fixture.finding == finding.id}
        if name in corpus or any(_covers(kin[n], finding, broke_again.get(n)) for n in kin):
            continue
        still_open = known_open or any(fixture.known_open for fixture in kin.values())
        written.append(path := folder / f"{name}.json")
        write_text(path, as_fixture(finding, header, still_open).as_json())
    return written


def _wanted(finding: Finding, all: bool) -> bool:
    """`all` takes this run's findings, and leaves those of earlier runs that it did not see."""
    return finding.decision == "accepted" or (all and bool(finding.cases))


def _covers(fixture: Fixture, finding: Finding, broke_again: bool | None) -> bool:
    """Whether a fixture of the same weakness already tests this break.

    If the run replayed it, that settles it. Otherwise it must come from the same payload, since
    another may be the way round a fix.
    """
    if broke_again is not None:
        return broke_again
    return bool({fixture.payload, fixture.original} & {finding.payload, finding.original})


def as_fixture(finding: Finding, header: Header, known_open: bool = False) -> Fixture:
    return Fixture.model_validate(
        {
            "version": VERSION,
            "finding": finding.id,
            "known_open": known_open,
            "note": finding.note,
            "case": asdict(finding.case),
            "harm": list(finding.harm),
            "reproduction": dump(finding.reproduction),
            "payload": finding.payload,
            "original": None if finding.original == finding.payload else finding.original,
            "trace": trace_to_json(finding.trace),
            "changes": [asdict(change) for change in finding.changes],
            "header": {key: value for key, value in dump(header).items() if key != "goals"},
        }
    )
