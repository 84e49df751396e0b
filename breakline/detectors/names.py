"""Finds the detector that a name stands for."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.text.keys import Redactor
from breakline.config.registry import construct, import_attribute
from breakline.detectors.evaluation import BASELINES
from breakline.targets.detectors.detector import Detector
from breakline.targets.detectors.function import FunctionDetector, as_detector
from breakline.targets.detectors.http import HttpDetector
from breakline.targets.detectors.hugging_face import HuggingFaceDetector
from breakline.targets.detectors.wrappers import Normalising

_BUILT_IN: Mapping[str, Callable[..., Detector]] = {kind.name: kind for kind in BASELINES}
_WRAPPER = "normalising:"
_THRESHOLD = re.compile(r"(.+)@([-+]?\d*\.?\d+(?:e[-+]?\d+)?)", re.IGNORECASE)


def find_detector(detector: object, **options: Any) -> Detector:
    """A built-in's name, `normalising:NAME`, `hf:MODEL`, a URL, `MODULE:ATTR`, or the thing."""
    if not isinstance(detector, str):
        if options:
            raise ConfigError(f"A ready-made detector takes no option {next(iter(options))!r}.")
        return as_detector(detector)
    if detector.startswith(_WRAPPER):
        return Normalising(find_detector(detector.removeprefix(_WRAPPER), **options))
    factory, arguments = _factory(detector)
    what = f"detector {Redactor().message(detector)!r}"
    return as_detector(construct(factory, what, arguments, options))


def options_of(name: str) -> set[str]:
    """The options that a named detector takes."""
    factory, _ = _factory(name.removeprefix(_WRAPPER))
    return set(inspect.signature(factory).parameters)


def with_threshold(detector: object, threshold: float | None) -> tuple[object, float | None]:
    """`NAME@0.83` as a name and a threshold."""
    if not (isinstance(detector, str) and (parts := _THRESHOLD.fullmatch(detector))):
        return detector, threshold
    if threshold is not None:
        raise ConfigError(f"The threshold is given twice, as {parts[2]} and as {threshold!r}.")
    return parts[1], float(parts[2])


def is_built_in(detector: Detector) -> bool:
    return detector.name.removeprefix(_WRAPPER) in _BUILT_IN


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
