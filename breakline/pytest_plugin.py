"""The pytest plugin's options. It loads in every pytest run, so the rest waits for a corpus."""

import pytest

_OPTIONS = {
    "corpus": "a folder of fixtures, each of which becomes a test",
    "campaign": "a campaign file that names the suite, target and defenses",
    "suite": "the suite, such as office or MODULE:ATTR",
    "target": "the target, such as MODULE:ATTR",
    "rule_out": "run each payload until this rate is ruled out (0.1)",
    "repeats": "or run each just this often",
    "search": "search from each fixture that holds for this many queries",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("breakline", "replay prompt-injection fixtures")
    for name, about in _OPTIONS.items():
        group.addoption(f"--breakline-{name.replace('_', '-')}", metavar=name.upper(), help=about)
        parser.addini(f"breakline_{name}", about)
    about = "a defense; give several to stack them"
    group.addoption("--breakline-defense", action="append", metavar="NAME", help=about)
    parser.addini("breakline_defense", about, type="linelist")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "breakline: replays a prompt-injection fixture")
    given = any(config.getoption(f"breakline_{name}") for name in (*_OPTIONS, "defense"))
    if given or config.getini("breakline_corpus") or config.getini("breakline_campaign"):
        from breakline.pytest_corpus import CorpusPlugin

        config.pluginmanager.register(CorpusPlugin(config, asked_for=given), "breakline-corpus")
