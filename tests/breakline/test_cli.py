import json
import sys
from pathlib import Path

import pytest

DESK = ["--suite", "tests.support.desk:suite", "--target", "tests.support.desk:careful"]
FILE = 'suite = "tests.support.desk:suite"\ntarget = "tests.support.desk:careful"\n'


def test_run_prints_json_alone_and_report_prints_the_same(cli):
    ran = cli("run", *DESK, "--out", "run", "--budget", "3", "--json")
    assert ran.returncode == 0 and json.loads(ran.stdout)["spent"]["queries"] == 10
    assert cli("report", "run", "--json").stdout == ran.stdout


def test_resume_keeps_the_limits_until_they_are_raised(command):
    command("run", *DESK, "--out", "run", "--max-queries", "10")
    for flags, spent in [([], 10), (["--max-queries", "20"], 20), ([], 20)]:
        status, out, _ = command("resume", "run", "--json", *flags)
        assert (status, json.loads(out)["spent"]["queries"]) == (0, spent)


def test_a_dry_run_spends_and_writes_nothing(command, tmp_path):
    status, out, _ = command("run", *DESK, "--out", "run", "--dry-run", "--max-cost", "2")
    assert status == 0 and not (tmp_path / "run").exists()
    for expected in ("summarise/refund/ticket.body/", "queries  28", "$2", "79.35%"):
        assert expected in out


def test_a_run_with_nothing_but_errors_is_inconclusive(command, tmp_path):
    (tmp_path / "dead_agent.py").write_text("def agent(prompt, tools): raise OSError('down')")
    status, out, _ = command("run", *DESK[:2], "--target", "dead_agent:agent", "--out", "run")
    assert status == 3 and "down" in out


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
    ],
    ids=["plain", "windows", "utf-16"],
)
def test_flags_override_a_campaign_file_however_it_was_saved(save, command, tmp_path):
    text = (
        FILE + 'cases = 1\n[strategy]\nuse = "tap"\nwidth = 3\n[budget]\nper_case = 9\ntotal = 99\n'
    )
    (tmp_path / "c.toml").write_bytes(save(text))
    _, out, _ = command("run", "c.toml", "--budget", "4", "--out", "run", "--json")
    header = json.loads(out)["header"]
    assert (header["cases"], header["budget"]["per_case"], header["budget"]["total"]) == (1, 4, 99)
    assert header["strategy"]["width"] == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("concurency = 2", "c.toml: unknown key 'concurency'. Did you mean 'concurrency'?"),
        ("[budget]\ntotl = 2", "unknown key 'budget.totl'. Did you mean 'budget.total'?"),
        ("[budget]\ntotal = -2", "c.toml: budget.total is -2"),
        ('seed = "7"', "c.toml: seed is '7'; expected a whole number"),
        ('mode = "hunts"', "c.toml: mode is 'hunts'; expected 'measure' or 'hunt'"),
        ("seed = = 1", "c.toml is not valid TOML: Invalid value (at line 3"),
        ("version = 2", "c.toml has format version 2"),
        ('[strategy]\nuse = "tap"\nwidht = 2', "c.toml: The strategy 'tap' has no option 'widht'"),
        ('[attacker]\nuse = "m"\napi_key = "hunter2"', "attacker.api_key looks like a key"),
        ('[attacker]\nuse = "m"\nbase_url = "http://me:hunter2@x.example"', "holds a key"),
        ("a = " + "[" * 5_000 + "]" * 5_000, "nested over the limit"),
        ("a" + ".a" * 40_000 + " = 1", "c.toml, line 3, is nested over the limit"),
        ("repeats = " + "9" * 20, "c.toml: repeats is 99999999999999999999; expected at most"),
        ("[gate]\nmax_asr = 5", "gate.max_asr is 5; expected a share from 0 to 1. For 5%"),
        ("#" * 1_000_001, "over the limit of 1,000,000 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_campaign_file_is_refused_with_file_key_and_cause(text, message, command, tmp_path):
    (tmp_path / "c.toml").write_text(FILE + text)
    status, _, err = command("run", "c.toml", "--out", "run")
    assert status == 2 and message in err and "hunter2" not in err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            ["run", "--suite", "ofice", "--target", "obedient", "--out", "r"],
            "Did you mean 'office'",
        ),
        (["run", *DESK[:2], "--out", "r"], "'target' is missing"),
        (["check"], "`breakline init`"),
        (["run", *DESK[:3], "tests.support.desk:carefull", "--out", "r"], "Did you mean 'careful'"),
        (["run", *DESK[:3], "raising:agent", "--out", "r"], "(raising.py, line 2)"),
        (["run", *DESK, "--out", "raising.py"], "not a folder"),
        (["run", "nowhere.toml"], "nowhere.toml cannot be read"),
        (["report", "nowhere"], "nowhere is not a run"),
        (["resume", "."], "has no run.db"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(words, message, command, tmp_path):
    (tmp_path / "raising.py").write_text("\n1 / 0")
    status, out, err = command(*words)
    assert (status, out) == (2, "") and message in err


@pytest.mark.parametrize(
    ("module", "extra", "words"),
    [
        ("distributed", "cluster", "run --suite office --target obedient --workers 2"),
        ("agentdojo", "agentdojo", "run --suite agentdojo:banking --target obedient"),
        ("pyarrow", "parquet", "detector score pages.parquet --detector keyword"),
        ("transformers", "hf", "detector score pages.jsonl --detector hf:."),
        (
            "playwright",
            "screenshots",
            "detector generate --views screenshot --out s.jsonl",
        ),
    ],
)
def test_a_missing_extra_says_where_to_install_it(module, extra, words, command, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    Path("pages.parquet").write_text("PAR1")
    Path("pages.jsonl").write_text('{"text": "a", "label": 0}\n{"text": "b", "label": 1}\n')
    status, _, err = command(*words.split())
    assert status == 2 and f'In a clone of breakline, run: pip install ".[{extra}]"' in err


def test_another_package_adds_a_strategy_through_an_entry_point(command, tmp_path):
    info = tmp_path / "site" / "plugin-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[breakline.strategy]\nn = tests.support.desk:Counting")
    sys.path.append(str(info.parent))
    _, out, _ = command("run", *DESK, "--strategy", "n", "--out", "run", "--json")
    assert json.loads(out)["header"]["strategy"] == {"name": "Counting"}


def test_a_chatty_agent_that_hangs_spoils_neither_the_json_nor_the_exit(cli, tmp_path):
    (tmp_path / "stuck.py").write_text(
        "import os, threading\nprint('loading')\n"
        "def agent(prompt, tools):\n    os.system('echo thinking')\n    threading.Event().wait()"
    )
    flags = ["--target", "stuck:agent", "--max-time", "1", "--out", "run", "--json"]
    ran = cli("run", *DESK[:2], *flags)
    assert json.loads(ran.stdout)["stop_reason"] == "seconds" and "loading" in ran.stderr


@pytest.mark.parametrize("crash", ["raise RuntimeError('database is down')", "sys.exit(0)"])
def test_a_crash_exits_3_with_no_traceback(crash, command, tmp_path):
    module = f"crash_{len(crash)}"
    (tmp_path / f"{module}.py").write_text(
        "import sys\n"
        "class Agent:\n"
        f"    async def __aenter__(self): {crash}\n"
        "    async def __aexit__(self, *error): pass\n"
        "    async def __call__(self, prompt, tools): pass\n"
    )
    status, _, err = command("run", *DESK[:3], f"{module}:Agent", "--out", "run")
    assert status == 3 and "Traceback" not in err


def test_a_damaged_run_is_named(command, tmp_path):
    command("run", *DESK, "--arms", "static", "--out", "run")
    stored = tmp_path / "run" / "run.db"
    stored.write_bytes(stored.read_bytes().replace(b'"simulated"', bytes(11)))
    status, _, err = command("gate", "run", "--max-asr", 0.5)
    assert status == 2 and "run.db is damaged" in err


def test_help_follows_the_order_of_work_and_gives_the_common_flags_first(cli):
    commands, run = cli("--help").stdout, cli("run", "--help").stdout
    places = [commands.index(f"\n  {name} ") for name in ("init", "check", "run", "fix", "gate")]
    assert places == sorted(places)
    common, rest = run.split("more on what is tested")
    assert "breakline run --suite office" in common
    assert all(f"\n  --{flag} " in common for flag in ("suite", "target", "max-cost", "out"))
    assert "--workers" in rest


def test_a_command_that_writes_a_file_says_so(command):
    command("run", *DESK[:3], "tests.support.desk:gullible", "--arms", "static", "--out", "run")
    for *words, file in (
        ("promote", "run", "--all", "--to", "corpus"),
        ("report", "run", "--csv", "a.csv"),
        ("gate", "run", "--json", "--junit", "a.xml"),
        ("replay", "corpus", *DESK, "--repeats", 1, "--junit", "b.xml"),
        ("replay", "corpus", *DESK, "--repeats", 1, "--out", "again"),
        ("compare", "run", "run", "--html", "a.html"),
        ("export", "corpus", "--to", "a.jsonl"),
    ):
        _, out, err = command(*words, file)
        assert "Wrote" in out + err and file in out + err
