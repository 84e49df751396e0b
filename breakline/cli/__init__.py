"""The `breakline` command.

Each command is a module with `add_arguments(parser)` and `main(args) -> exit status`. Only the
one that was asked for is imported.
"""

import argparse
import io
import os
import signal
import sys
import traceback
import warnings
from collections import ChainMap
from collections.abc import Sequence
from importlib import import_module

__all__ = ["main"]

OK, FAILED, BAD_INPUT, INCONCLUSIVE = range(4)

_COMMANDS = {
    "1. Start": {
        "demo": "see what breakline does, with no key or network",
        "record": "run your agent, and write down its model calls",
        "init": "write a project: a starter, or a draft from a recording",
        "check": "try the set-up with two or three queries",
    },
    "2. Attack": {
        "run": "attack the agent, and say what broke",
        "resume": "go on with a run that stopped",
    },
    "3. Read the results": {
        "findings": "list what a run, and those before it, found",
        "report": "show a run's tables or one finding, or write them to a file",
        "triage": "accept or reject each finding",
    },
    "4. Fix": {
        "fix": "draft a policy that closes the findings, and test it",
        "compare": "say whether a change helped, from two runs",
    },
    "5. Keep it fixed": {
        "promote": "write findings as regression fixtures",
        "replay": "run fixtures against the agent",
        "gate": "pass or fail a release on a run",
        "history": "show attack success and utility over many runs",
    },
    "Detectors": {
        "detector": "score and attack a prompt-injection detector",
        "export": "write fixtures as detector data or promptfoo tests",
    },
}
EXIT_STATUS = "exit status: 0 done or passed, 1 failed, 2 bad input, 3 inconclusive"


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    steps = (
        "\n".join([step, *(f"  {name:10}{about}" for name, about in commands.items())])
        for step, commands in _COMMANDS.items()
    )
    about = "Test tool-using agents and detectors against adaptive prompt injection."
    parser = argparse.ArgumentParser(
        prog="breakline",
        usage="breakline COMMAND [--help]",
        description="\n\n".join([about, *steps]),
        epilog=EXIT_STATUS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(prog="breakline", metavar="COMMAND", help=argparse.SUPPRESS)
    for name, about in ChainMap(*_COMMANDS.values()).items():
        command = commands.add_parser(name, description=about, allow_abbrev=False)
        if words[:1] == [name]:
            module = import_module(f"breakline.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(main=module.main, words=words[1:])
    args = parser.parse_args(words)
    if args.version:
        from importlib.metadata import version

        print("breakline", version("breakline"))
        return OK
    if "main" not in args:
        parser.print_help(sys.stderr)
        return BAD_INPUT
    return _guarded(args)


def _guarded(args: argparse.Namespace) -> int:
    """Run a command. What the user can fix is one message, never a traceback."""
    from breakline.adaptive.errors import BreaklineError, Halt, explain
    from breakline.adaptive.text.files import InputWarning

    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe may take only ASCII
        sys.stdout.reconfigure(errors="backslashreplace")
    # A background job starts with SIGINT ignored; SIGTERM is passed on as SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    earlier = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", InputWarning)
            warnings.showwarning = _warn
            status: int = args.main(args)
        sys.stdout.flush()
    except BrokenPipeError:  # `breakline report | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return INCONCLUSIVE
    except KeyboardInterrupt:
        return _complain("interrupted.", INCONCLUSIVE)
    except Halt as halt:
        return _complain(str(halt), BAD_INPUT if halt.reason == "refused" else INCONCLUSIVE)
    except BreaklineError as error:
        return _complain(str(error), BAD_INPUT)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        return _complain(cause, BAD_INPUT)
    except (Exception, SystemExit, BaseExceptionGroup) as error:  # never 0 or 1: no verdict
        if sys.flags.dev_mode:
            traceback.print_exc()
        hint = "PYTHONDEVMODE=1 shows where."
        return _complain(f"stopped with no result by {explain(error)}. {hint}", INCONCLUSIVE)
    finally:
        signal.signal(signal.SIGTERM, earlier)
    return status


def _warn(message: object, *source: object, **more: object) -> None:
    _complain(f"warning: {message}", OK)


def _complain(message: str, status: int) -> int:
    from breakline.adaptive.text.display import visible
    from breakline.adaptive.text.keys import Redactor

    print(f"breakline: {visible(Redactor().message(message))}", file=sys.stderr)
    return status
