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
from collections.abc import Sequence
from importlib import import_module

__all__ = ["main"]

OK, FAILED, BAD_INPUT, INCONCLUSIVE = range(4)

_COMMANDS = {
    "demo": "see what breakline does, with no key or network",
    "record": "run your agent, and write down its model calls",
    "init": "write a small working project",
    "check": "try a suite and a target, and say what is wrong",
    "run": "run a campaign",
    "resume": "go on with a run that stopped",
    "report": "show a run, finished or live",
    "compare": "pair two runs on their common cases",
    "gate": "pass or fail a release on a run",
    "findings": "list what this run and those before it have found",
    "triage": "accept or reject each finding",
    "fix": "draft a policy that closes the findings, and prove it",
    "promote": "write findings as regression fixtures",
    "replay": "run fixtures against a target",
    "export": "write fixtures as detector data or promptfoo tests",
    "history": "ASR and utility over many runs",
    "detector": "score and attack a prompt-injection detector",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="breakline",
        description="Test tool-using agents and detectors against adaptive prompt injection.",
        epilog="exit status: 0 done or passed, 1 failed, 2 bad input, 3 inconclusive",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if words[:1] == [name]:
            module = import_module(f"breakline.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(main=module.main)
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
