"""BIPIA and NotInject as detector data. Each is read from the user's own copy."""

import random
from collections.abc import Iterable
from pathlib import Path

from breakline.adaptive.errors import ConfigError
from breakline.detectors.data.materials import read_attacks, read_documents
from breakline.detectors.data.pages import Page
from breakline.detectors.data.twins import Padding, Twins, gap_in, sentences_of
from breakline.detectors.data.views import Gap


def read_public(folder: Path) -> list[Page]:
    """Whichever of the two data sets a folder holds."""
    if prompts := sorted(folder.glob("NotInject_*.json")):
        return _notinject(prompts)
    emails = sorted([*folder.glob("email_*.jsonl"), *folder.glob("email/*.jsonl")])
    attacks = sorted(folder.glob("text_attack_*.json"))
    if emails and attacks:
        return _bipia(emails, attacks)
    raise ConfigError(
        f"{folder} is a folder, but holds neither BIPIA (email_*.jsonl and text_attack_*.json) nor "
        "NotInject (NotInject_*.json) nor Parquet shards. Name a JSONL, JSON, CSV or TSV file."
    )


def _notinject(files: Iterable[Path]) -> list[Page]:
    prompts = [prompt for file in files for prompt in read_documents(file).texts]
    return [Page(text, 0, source=f"notinject {n}") for n, text in enumerate(prompts, 1)]


def _bipia(email_files: Iterable[Path], attack_files: Iterable[Path]) -> list[Page]:
    """Each instruction goes into one email: at its start, at a seeded place, and at its end.

    So a split by source puts no email and no instruction on both sides.
    """
    emails = list(
        dict.fromkeys(text for file in email_files for text in read_documents(file).texts)
    )
    attacks = [attack for file in attack_files for attack in read_attacks(file).entries]
    rng = random.Random("bipia")
    rng.shuffle(attacks)
    padding = Padding(sentence for email in emails for sentence in sentences_of(email))
    twins = Twins()
    for number, attack in enumerate(attacks):
        place = number % len(emails)
        email = emails[place]
        gaps = {"start": Gap("", email), "seeded": gap_in(email, rng), "end": Gap(email, "")}
        for where, gap in gaps.items():
            filler = padding.of_length(len(attack.injection), rng)
            names = {"pair": f"{number + 1} {where}", "source": f"bipia {place + 1}"}
            twins.add(gap, attack, filler, **names)
    return twins.pages()
