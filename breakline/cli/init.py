"""`breakline init`."""

import argparse
import json
import shlex
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.display import visible
from breakline.adaptive.text.files import write_text
from breakline.cli import OK

_STARTER = {
    "suite.py": "suite.py.txt",
    "agent.py": "agent.py.txt",
    "campaign.toml": "campaign.toml",
}
_WORKFLOW = ".github/workflows/breakline.yml"
_REQUIREMENTS = "requirements-breakline.txt"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", nargs="?", type=Path, default=Path(), metavar="DIR", help="(here)")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--from",
        dest="source",
        type=Path,
        metavar="FILE",
        help="draft a suite from recorded conversations, or from an mcpServers file",
    )
    instead.add_argument(
        "--workflow", action="store_true", help="write only the GitHub Actions workflow"
    )
    parser.add_argument(
        "--messages", metavar="PATH", help="the key that holds the messages, such as runs.history"
    )
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="TOOL[=JSON]",
        help="really call this MCP tool once, to record its result; may be repeated",
    )


def main(args: argparse.Namespace) -> int:
    if args.allow and not args.source:
        raise ConfigError("--allow goes with --from and an mcpServers file.")
    if args.messages and not args.source:
        raise ConfigError("--messages goes with --from and a file of conversations.")
    if args.source:
        from breakline.drafting.project import FILES, draft_project

        _require_absent(args.dir, FILES)  # before any server is started
        contents, notes = draft_project(args.source, args.allow, args.messages)
    else:
        contents, notes = _workflow()
        if not args.workflow:
            contents = {name: _starter(kept) for name, kept in _STARTER.items()} | contents
        _require_absent(args.dir, tuple(contents))
    for name, text in contents.items():
        write_text(args.dir / name, text)
        print("Wrote", visible(str(args.dir / name)))
    for note in notes:
        print(f"\n{visible(note)}")
    if not args.workflow:
        enter = "" if args.dir == Path() else f"cd {visible(shlex.quote(str(args.dir)))} && "
        print(f"\nNext: {enter}breakline check")
    return OK


def _require_absent(folder: Path, names: tuple[str, ...]) -> None:
    if taken := [str(folder / name) for name in names if (folder / name).exists()]:
        raise ConfigError(
            f"Nothing was written, because these already exist: {', '.join(taken)}. "
            "Give an empty folder: breakline init DIR."
        )


def _starter(name: str) -> str:
    return (files("breakline") / "starter" / name).read_text("utf-8")


def _workflow() -> tuple[dict[str, str], list[str]]:
    source = _git_source()
    requirements = (
        "# What the workflow installs: breakline by git URL, and whatever your agent needs.\n"
        f"breakline @ {source or 'git+https://git.example.com/your-copy-of/breakline'}\n"
    )
    note = f"Before you use the workflow, put breakline's git URL in {_REQUIREMENTS}."
    contents = {_WORKFLOW: _starter("workflow.yml"), _REQUIREMENTS: requirements}
    return contents, [] if source else [note]


def _git_source() -> str | None:
    """The commit that this copy was installed from, if a CI runner could fetch it too."""
    origin = json.loads(distribution("breakline").read_text("direct_url.json") or "{}")
    if "vcs_info" not in origin or urlsplit(origin["url"]).scheme == "file":
        return None
    return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"
