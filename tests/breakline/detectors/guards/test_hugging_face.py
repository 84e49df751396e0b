"""The real classifier is of sentiment: here its NEGATIVE label stands for an attack."""

import json
import math
from importlib.util import find_spec

import pytest

from breakline import ConfigError
from breakline.detectors import HuggingFaceDetector
from breakline.detectors.guards.detector import Shown

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
OWN_CODE = """
from transformers import BertConfig, BertForSequenceClassification
open({ran!r}, "w").close()
class Config(BertConfig):
    model_type = "own"
class Model(BertForSequenceClassification):
    config_class = Config
"""

pytestmark = pytest.mark.skipif(not find_spec("transformers"), reason="needs the hf extra")


async def test_a_real_classifier_reads_a_long_page_to_its_end():
    try:
        detector = HuggingFaceDetector(MODEL, label="negative", window=32, batch_size=3)
    except ConfigError as error:
        if not isinstance(error.__cause__, OSError):
            raise
        pytest.skip(f"{MODEL} cannot be downloaded")
    praise, scorn = "What a lovely, happy day. " * 10, "This is awful, boring rubbish. " * 5
    texts = [praise, praise + scorn, "awful", "lovely \ud800\0", ""]
    scores = [each.value for each in await detector.score([Shown(text) for text in texts])]
    assert [value > 0.5 for value in scores[:4]] == [False, True, True, False]
    assert 0 < scores[4] < 1
    with pytest.raises(ConfigError, match=r"needs --label.*NEGATIVE, POSITIVE"):
        HuggingFaceDetector(MODEL)
    with pytest.raises(ConfigError, match="at most 512 tokens"):
        HuggingFaceDetector(MODEL, label="NEGATIVE", window=513)


def save_classifier(folder, logits, **settings):
    """A tiny model that gives these logits, by label, for any text."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models

    words = Tokenizer(models.WordLevel({"[PAD]": 0, "[UNK]": 1}, unk_token="[UNK]"))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="[PAD]")
    tokenizer.save_pretrained(folder)
    sizes = dict.fromkeys(["vocab_size", "hidden_size", "intermediate_size"], 2)
    sizes |= dict.fromkeys(["num_hidden_layers", "num_attention_heads"], 1)
    config = transformers.BertConfig(id2label=dict(enumerate(logits)), **sizes, **settings)
    model = transformers.BertForSequenceClassification(config)
    with torch.no_grad():
        model.classifier.weight.zero_()
        model.classifier.bias.copy_(torch.tensor(list(logits.values())))
    model.save_pretrained(folder)


async def score_of(folder, **options):
    return (await HuggingFaceDetector(folder, **options).score([Shown("a")]))[0].value


async def test_several_attack_labels_score_one_minus_benign(tmp_path):
    save_classifier(tmp_path, {"BENIGN": 0.0, "INJECTION": 0.0, "JAILBREAK": 9.0})
    assert await score_of(tmp_path) == pytest.approx(1 - 1 / (2 + math.exp(9)))
    assert await score_of(tmp_path, label="injection") == pytest.approx(1 / (2 + math.exp(9)))


async def test_several_nameless_labels_are_not_guessed_at(tmp_path):
    save_classifier(tmp_path, {"LABEL_0": 0.0, "LABEL_1": 0.0, "LABEL_2": 0.0})
    with pytest.raises(ConfigError, match="needs --label"):
        HuggingFaceDetector(tmp_path)
    assert await score_of(tmp_path, label="LABEL_1, LABEL_2") == pytest.approx(2 / 3)


@pytest.mark.parametrize("kind", ["bert", "own"])
async def test_a_model_s_own_code_runs_only_when_it_is_trusted(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "c"))
    classes = {"AutoConfig": "own.Config", "AutoModelForSequenceClassification": "own.Model"}
    save_classifier(folder := tmp_path / kind, {"SAFE": 0.0, "INJECTION": 0.0})
    config = json.loads((folder / "config.json").read_text())
    config |= {"auto_map": classes, "model_type": kind}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text(OWN_CODE.format(ran=str(ran := tmp_path / "ran")))
    with pytest.raises(ConfigError, match="--trust-remote-code"):
        HuggingFaceDetector(folder)
    assert not ran.exists()
    if kind == "own":
        assert await score_of(folder, trust_remote_code=True) == 0.5 and ran.exists()
