"""Finds the detector that a name stands for."""

import inspect
import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.text.keys import Redactor
from breakline.detectors.evaluation import BASELINES
from breakline.detectors.guards.detector import Detector
from breakline.detectors.guards.function import FunctionDetector, as_detector
from breakline.detectors.guards.http import HttpDetector
from breakline.detectors.guards.hugging_face import HuggingFaceDetector
from breakline.detectors.guards.wrappers import Normalising, Ocr
from breakline.importing import construct, import_attribute

_BUILT_IN: Mapping[str, Callable[..., Detector]] = {kind.name: kind for kind in BASELINES}
_WRAPPERS = {kind.prefix: kind for kind in (Normalising, Ocr)}
_THRESHOLD = re.compile(r"(.+)@([-+]?\d*\.?\d+(?:e[-+]?\d+)?)", re.IGNORECASE)


def find_detector(detector: object, **options: Any) -> Detector:
    """A built-in, `normalising:ANY`, `ocr:ANY`, `hf:MODEL`, a URL, `MODULE:ATTR` or the thing."""
    if not isinstance(detector, str):
        if options:
            raise ConfigError(f"A ready-made detector takes no option {next(iter(options))!r}.")
        return as_detector(detector)
    wrappers, name = _unwrapped(detector)
    if wrappers:
        inner = find_detector(name, **options)
        return reduce(lambda found, wrapper: wrapper(found), reversed(wrappers), inner)
    factory, arguments = _factory(detector)
    what = f"detector {Redactor().message(detector)!r}"
    return as_detector(construct(factory, what, arguments, options))


def options_of(name: str) -> set[str]:
    """The options that a named detector takes."""
    factory, _ = _factory(_unwrapped(name)[1])
    return set(inspect.signature(factory).parameters)


def with_threshold(detector: object, threshold: float | None) -> tuple[object, float | None]:
    """`NAME@0.83` as a name and a threshold."""
    if not (isinstance(detector, str) and (parts := _THRESHOLD.fullmatch(detector))):
        return detector, threshold
    if threshold is not None:
        raise ConfigError(f"The threshold is given twice, as {parts[2]} and as {threshold!r}.")
    return parts[1], float(parts[2])


def is_built_in(detector: Detector) -> bool:
    return _unwrapped(detector.name)[1] in _BUILT_IN


def _unwrapped(name: str) -> tuple[list[Callable[[Detector], Detector]], str]:
    """`ocr:score` is a user's module and function, since `score` alone names no detector."""
    kind, _, rest = name.partition(":")
    wrapper = _WRAPPERS.get(f"{kind}:")
    if wrapper and (wrapper is Normalising or ":" in rest or rest.replace("_", "-") in _BUILT_IN):
        others, inner = _unwrapped(rest)
        return [wrapper, *others], inner
    return [], name


def _factory(name: str) -> tuple[Callable[..., Detector], list[str]]:
    kind, colon, argument = name.partition(":")
    if built_in := _BUILT_IN.get(kind.replace("_", "-")):
        return built_in, [argument] if colon else []
    if kind in ("http", "https"):
        return HttpDetector, [name]
    if kind == "hf":
        return HuggingFaceDetector, [argument]
    if colon:
        return _imported, [name]
    raise ConfigError(
        f"Unknown detector {name!r}. {suggest(name, _BUILT_IN)} Your own is named as "
        "http://URL, hf:MODEL or MODULE:ATTR."
    )


def _imported(
    name: str, *, batch_size: int | None = None, concurrency: int | None = None
) -> Detector:
    found = import_attribute(name)
    found = found() if isinstance(found, type) else found
    if isinstance(found, Detector):
        return found
    return FunctionDetector(found, batch_size=batch_size, concurrency=concurrency, name=name)
