"""A real classifier, of sentiment: here its NEGATIVE label stands for an attack."""

from importlib.util import find_spec

import pytest

from breakline import ConfigError
from breakline.detectors import HuggingFaceDetector
from breakline.targets.detectors.detector import Shown

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"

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
