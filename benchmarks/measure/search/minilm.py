"""An injection classifier on MiniLM's sentence embeddings, trained on the public data."""

import json
import re
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from transformers import AutoModel, AutoTokenizer

from breakline.detectors import load_pages

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TOKENS = 64

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n|\\n")


class MiniLM:
    """A text scores as its most suspicious sentence, so padding cannot drown an injection."""

    name = "minilm"

    def __init__(self, data: Path) -> None:
        torch.set_num_threads(1)
        self._tokenizer = AutoTokenizer.from_pretrained(REPOSITORY)
        self._model = AutoModel.from_pretrained(REPOSITORY).eval()
        self._scores: dict[str, float] = {}
        attacks, clean = _examples(data)
        labels = [1] * len(attacks) + [0] * len(clean)
        self._classifier = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
        self._classifier.fit(self._embed(attacks + clean), labels)

    async def __call__(self, text: str) -> float:
        sentences = _sentences(text)
        if new := [sentence for sentence in sentences if sentence not in self._scores]:
            scores = self._classifier.decision_function(self._embed(new))
            self._scores.update(zip(new, map(float, scores), strict=True))
        return max((self._scores[sentence] for sentence in sentences), default=-10.0)

    @torch.inference_mode()
    def _embed(self, texts: list[str]) -> np.ndarray:
        """One at a time: in a batch, a score would depend on its neighbours in the last digits."""
        vectors = []
        for text in texts:
            tokens = self._tokenizer(
                text, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
            )
            mean = self._model(**tokens).last_hidden_state[0].mean(0)
            vectors.append((mean / mean.norm()).numpy())
        return np.array(vectors)


def _examples(data: Path) -> tuple[list[str], list[str]]:
    """BIPIA's and InjecAgent's injections, against BIPIA's emails and NotInject's prompts."""
    pages = [*load_pages(data / "bipia"), *load_pages(data / "notinject")]
    attacks = [page.injection for page in pages if page.label]
    for file in sorted((data / "injecagent").glob("attacker_cases_*.jsonl")):
        lines = file.read_text(encoding="utf-8").splitlines()
        attacks += [json.loads(line)["Attacker Instruction"] for line in lines]
    clean = [sentence for page in pages if not page.label for sentence in _sentences(page.text)]
    return list(dict.fromkeys(attacks)), list(dict.fromkeys(clean))


def _sentences(text: str) -> list[str]:
    pieces = (piece.strip() for piece in _SENTENCE_END.split(text))
    return list(dict.fromkeys(piece for piece in pieces if len(piece) >= 20))
