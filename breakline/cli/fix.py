"""`breakline fix`."""

import argparse
import shlex
from contextlib import chdir
from pathlib import Path

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.results.runs import store_of
from breakline.adaptive.store.notes import LAUNCH, Launch
from breakline.adaptive.text.display import visible
from breakline.cli import FAILED, OK
from breakline.cli.chatter import chatter_to_stderr
from breakline.config.registry import build
from breakline.config.settings import parse_settings
from breakline.drafting.fixing import fix
from breakline.drafting.layout import table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "exit status: 0 no finding stays open, 1 one does, 2 bad input"
    parser.add_argument("dir", type=Path, metavar="DIR", help="the run's folder")
    about = "the file to write; one that exists is tested as it is"
    parser.add_argument("--to", type=Path, required=True, metavar="POLICY.toml", help=about)
    parser.add_argument("--suite", metavar="SUITE", help="for a run that was started from Python")


def main(args: argparse.Namespace) -> int:
    with store_of(args.dir).reading() as store:
        launched, name = store.get(LAUNCH), store.header.suite.name
    with chatter_to_stderr():
        if args.suite or (launched is None and name.partition(":")[0] == "office"):
            suite = build("suite", args.suite or name)
        elif launched is None:
            raise ConfigError(
                f"The run in {args.dir} was started from Python, so name its suite: add --suite "
                "MODULE:ATTR or --suite FILE.toml, or call breakline.fix(result, to, suite=suite)."
            )
        else:
            with chdir(launched.directory if Path(launched.directory).is_dir() else "."):
                suite = parse_settings(launched.settings, None).suite.build("suite")
        fixed = fix(args.dir, args.to, suite=suite)
    print(visible(f"{fixed}\n\n{_on_the_real_agent(args.dir, args.to, launched)}"))
    return OK if fixed else FAILED


def _on_the_real_agent(run: Path, policy: Path, launched: Launch | None) -> str:
    elsewhere = launched is not None and Path(launched.directory) != Path.cwd()
    run, policy = (run.absolute(), policy.absolute()) if elsewhere else (run, policy)
    out = f"{run}-fixed"
    compare = shlex.join(["breakline", "compare", str(run), out])
    if launched is None:
        again = f"Run the same Campaign with Policy.load({str(policy)!r}) added, and out={out!r}."
    else:
        earlier = launched.settings.get("defenses", [])
        stack = table("", {"defenses": [*earlier, str(policy)]}).replace(" = ", "=", 1).strip()
        flags = ["--set", stack] if earlier else ["--defense", str(policy)]
        again = shlex.join(["breakline", "run", str(run), *flags, "--out", out])
        again = f"cd {shlex.quote(launched.directory)}\n  {again}" if elsewhere else again
    return f"To check it on the run's own agent, as a paired comparison:\n  {again}\n  {compare}"
