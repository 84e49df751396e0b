"""A program written against a release keeps working. Never rewrite a sample: add one."""

import json
from pathlib import Path

import pytest

from breakline import Model
from tests.support import surface

SAMPLES = sorted((Path(__file__).parent / "samples").glob("surface-*.json"))
ONLY_RETURNED = {
    f"breakline.{name}"
    for name in ("Comparison", "History", "Replay", "Verdict", "detectors.Scorecard")
}
"""Their constructors took internal values, so no program calls them."""
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


@pytest.fixture(params=SAMPLES, ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text())


def breaks_of_a_call(then, now):
    """Each way in which a call that fitted `then` would not fit `now`, or would mean otherwise."""
    by_name = {name: (kind, default) for name, kind, default in now}
    if any(kind == "VAR_KEYWORD" for _, kind, _ in now):  # a model's settings are passed on
        by_name = {
            name: (kind, default) for name, kind, default in surface.parameters(Model)
        } | by_name
    positional = [name for name, kind, _ in then if kind in POSITIONAL]
    if [name for name, kind, _ in now if kind in POSITIONAL][: len(positional)] != positional:
        yield "the positional parameters moved"
    for name, kind, default in then:
        if kind.startswith("VAR_"):
            if not any(kind == other for _, other, _ in now):
                yield f"{name} is gone"
        elif name not in by_name:
            yield f"{name} is gone"
        elif default != "required" and by_name[name][1] not in (default, "given"):
            yield f"the default of {name} changed from {default} to {by_name[name][1]}"
    for name, kind, default in now:
        is_new = name not in {name for name, _, _ in then} and not kind.startswith("VAR_")
        if is_new and default == "required":
            yield f"{name} is new and required"


def test_every_released_name_and_signature_still_works(released):
    now = surface.names()
    problems = [f"{name} is gone" for name in released["names"] if name not in now]
    problems += [
        f"{name}: {problem}"
        for name, then in released["names"].items()
        if then and now.get(name) is not None and name not in ONLY_RETURNED
        for problem in breaks_of_a_call(then, now[name])
    ]
    assert problems == []


def test_every_released_command_and_flag_still_works(released):
    now = surface.flags()
    gone = {
        command: missing
        for command, flags in released["flags"].items()
        if (missing := set(flags) - set(now.get(command, ())))
    }
    assert gone == {}
