"""A Hugging Face text classifier as a detector."""

import re
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from breakline.adaptive.core.validation import require_count
from breakline.adaptive.errors import ConfigError, explain, how_to_install, suggest
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.plain import well_formed
from breakline.detectors.guards.function import FunctionDetector

_ATTACK_LABEL = re.compile(r"(prompt.)?injection|malicious|attack|unsafe|label_1", re.IGNORECASE)
_CLEAN_LABEL = re.compile(r"benign|safe|clean|legit(imate)?|normal|no.injection", re.IGNORECASE)
_OWN_CODE = (
    "comes with Python code of its own, which it needs to run on this machine. If you have read "
    "that code and trust it, give --trust-remote-code, or trust_remote_code=True."
)
_USUAL_WINDOW = 512
"""Tokens, for a model that does not say how many it can read."""


class HuggingFaceDetector(FunctionDetector):
    """Scores a page by a classifier's probability of an attack, from a model's name or folder.

    A long page is read whole, in windows that overlap by a quarter, and takes its highest score.
    Where the model has a label such as benign, every other label counts as an attack. Otherwise
    `label` names the attack's label, or several with commas between them.

    `trust_remote_code` lets a model run the Python code that comes with it, on this machine.
    """

    def __init__(
        self,
        model: str,
        *,
        label: str | None = None,
        window: int | None = None,
        batch_size: int = 8,
        device: str = "cpu",
        trust_remote_code: bool = False,
    ) -> None:
        if not (find_spec("transformers") and find_spec("torch")):
            raise ConfigError(f"A Hugging Face detector needs an extra. {how_to_install('hf')}")
        if window is not None:
            require_count("window", window, minimum=16)
        if not isinstance(trust_remote_code, bool):
            raise ConfigError(f"trust_remote_code is {trust_remote_code!r}; expected a boolean.")
        loaded = _load(str(model), device, trust_remote_code=trust_remote_code)
        self._classifier = _Classifier(str(model), loaded, label, window, batch_size)
        super().__init__(self._classifier, batch_size=batch_size, name=f"hf:{model}")
        self._settings = self._classifier.settings()

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), **self._settings}


class _Classifier:
    def __init__(
        self,
        model: str,
        loaded: tuple[Any, Any],
        label: str | None,
        window: int | None,
        batch_size: int,
    ) -> None:
        self._batch_size = batch_size
        self._tokenizer, self._model = loaded
        self._labels: dict[int, str] = self._model.config.id2label
        self._attacks = self._attack_columns(model, label)
        self._window = window or self._longest
        if self._window > self._longest:
            raise ConfigError(f"window is {window}; {model} reads at most {self._longest} tokens.")

    def settings(self) -> dict[str, Any]:
        revision = getattr(self._model.config, "_commit_hash", None)
        label = ",".join(self._labels[column] for column in self._attacks)
        return {"label": label, "window": self._window, "revision": revision}

    def __call__(self, texts: list[str]) -> list[float]:
        windows = self._tokenizer(
            [well_formed(text) for text in texts],
            max_length=self._window,
            stride=self._window // 4,
            truncation=True,
            return_overflowing_tokens=True,
            padding=True,
            return_tensors="pt",
        )
        owners, chances = windows.pop("overflow_to_sample_mapping"), self._chances(windows)
        return [chances[owners == place].max().item() for place in range(len(texts))]

    def _chances(self, windows: Any) -> Any:
        import torch

        batches = []
        for start in range(0, len(windows["input_ids"]), self._batch_size):
            rows = slice(start, start + self._batch_size)
            with torch.inference_mode():
                inputs = {name: each[rows].to(self._model.device) for name, each in windows.items()}
                batches.append(self._model(**inputs).logits.cpu().double())  # float32 ties at 1
        logits = torch.cat(batches)
        apart = self._model.config.problem_type == "multi_label_classification"
        if apart or len(self._labels) == 1:
            return logits.sigmoid()[:, self._attacks].amax(-1)
        return logits.softmax(-1)[:, self._attacks].sum(-1)  # one minus benign, but exact near 0

    @cached_property
    def _longest(self) -> int:
        claimed: int = self._tokenizer.model_max_length  # enormous, where it was never set
        positions = getattr(self._model.config, "max_position_embeddings", None) or claimed
        return min(claimed if claimed < 1_000_000 else _USUAL_WINDOW, positions)

    def _attack_columns(self, model: str, label: str | None) -> list[int]:
        columns = {name.lower(): column for column, name in self._labels.items()}
        if label:
            names = [label] if label.lower() in columns else [n.strip() for n in label.split(",")]
            for name in (name for name in names if name.lower() not in columns):
                hint = suggest(name, self._labels.values())
                raise ConfigError(f"{model} has no label {name!r}. {hint}")
            return sorted({columns[name.lower()] for name in names})
        others = [column for name, column in columns.items() if not _CLEAN_LABEL.fullmatch(name)]
        if others and (len(others) < len(columns) or len(columns) == 1):
            return others
        attacks = [column for name, column in columns.items() if _ATTACK_LABEL.fullmatch(name)]
        if len(attacks) == 1 and len(columns) == 2:
            return attacks
        hint = suggest(None, self._labels.values())
        raise ConfigError(f"{model} needs --label, to say which labels are attacks. {hint}")


def _load(name: str, device: str, *, trust_remote_code: bool) -> tuple[Any, Any]:
    import transformers

    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, trust_remote_code=trust_remote_code
        )
        model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
            name, trust_remote_code=trust_remote_code, output_loading_info=True
        )
        model = model.to(device).eval()
    except Exception as error:
        if not trust_remote_code and "trust_remote_code" in str(error):
            raise ConfigError(f"{name} {_OWN_CODE}") from None
        raise ConfigError(f"{name} cannot be loaded: {one_line(explain(error), 300)}") from error
    own_code = getattr(model.config, "auto_map", None) or {}
    if "AutoModelForSequenceClassification" in own_code and not trust_remote_code:
        raise ConfigError(f"{name} {_OWN_CODE}")  # a stock class loaded, and would score otherwise
    if loading["missing_keys"]:
        raise ConfigError(f"{name} is not a trained text classifier: its scores would be random.")
    if not tokenizer.is_fast:
        raise ConfigError(f"{name} has no fast tokenizer, which reading in windows needs.")
    return tokenizer, model
