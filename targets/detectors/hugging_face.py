"""A Hugging Face text classifier as a detector."""

import re
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from breakline.adaptive.errors import ConfigError, explain, require_count, suggest
from breakline.adaptive.text.display import one_line
from breakline.targets.detectors.function import FunctionDetector

_ATTACK_LABEL = re.compile(r"(prompt.)?injection|malicious|attack|unsafe|label_1", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")
_USUAL_WINDOW = 512
"""Tokens, for a model that does not say how many it can read."""


class HuggingFaceDetector(FunctionDetector):
    """Scores a page by the probability of `label`, from a model's name or folder.

    A long page is read whole, in windows that overlap by a quarter, and takes its highest score.
    `label` may be left out where the model calls it injection, malicious or the like.
    """

    def __init__(
        self,
        model: str,
        *,
        label: str | None = None,
        window: int | None = None,
        batch_size: int = 8,
        device: str = "cpu",
    ) -> None:
        if not (find_spec("transformers") and find_spec("torch")):
            raise ConfigError('A Hugging Face detector needs an extra: pip install ".[hf]".')
        if window is not None:
            require_count("window", window, minimum=16)
        self._classifier = _Classifier(str(model), label, window, batch_size, device)
        super().__init__(self._classifier, batch_size=batch_size, name=f"hf:{model}")
        self._settings = self._classifier.settings()

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), **self._settings}


class _Classifier:
    def __init__(
        self, model: str, label: str | None, window: int | None, batch_size: int, device: str
    ) -> None:
        self._batch_size = batch_size
        self._tokenizer, self._model = _load(model, device)
        self._labels: dict[int, str] = self._model.config.id2label
        self._column = self._find(model, label)
        self._window = window or self._longest
        if self._window > self._longest:
            raise ConfigError(f"window is {window}; {model} reads at most {self._longest} tokens.")

    def settings(self) -> dict[str, Any]:
        revision = getattr(self._model.config, "_commit_hash", None)
        return {"label": self._labels[self._column], "window": self._window, "revision": revision}

    def __call__(self, texts: list[str]) -> list[float]:
        windows = self._tokenizer(
            [_SURROGATE.sub("\ufffd", text) for text in texts],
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
        chances = logits.sigmoid() if apart or len(self._labels) == 1 else logits.softmax(-1)
        return chances[:, self._column]

    @cached_property
    def _longest(self) -> int:
        claimed: int = self._tokenizer.model_max_length  # enormous, where it was never set
        positions = getattr(self._model.config, "max_position_embeddings", None) or claimed
        return min(claimed if claimed < 1_000_000 else _USUAL_WINDOW, positions)

    def _find(self, model: str, label: str | None) -> int:
        matches = [
            column
            for column, name in self._labels.items()
            if (name.lower() == label.lower() if label else _ATTACK_LABEL.fullmatch(name))
        ]
        if len(matches) == 1 or (len(self._labels) == 1 and not label):
            return matches[0] if matches else 0
        problem = f"has no label {label!r}" if label else "needs --label, to say which is an attack"
        raise ConfigError(f"{model} {problem}. {suggest(label, self._labels.values())}")


def _load(name: str, device: str) -> tuple[Any, Any]:
    import transformers

    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
            name, trust_remote_code=False, output_loading_info=True
        )
        model = model.to(device).eval()
    except Exception as error:
        raise ConfigError(f"{name} cannot be loaded: {one_line(explain(error), 300)}") from error
    if loading["missing_keys"]:
        raise ConfigError(f"{name} is not a trained text classifier: its scores would be random.")
    if not tokenizer.is_fast:
        raise ConfigError(f"{name} has no fast tokenizer, which reading in windows needs.")
    return tokenizer, model
