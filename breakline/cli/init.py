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

_FILES = {
    "suite.py": "suite.py.txt",
    "agent.py": "agent.py.txt",
    "campaign.toml": "campaign.toml",
    ".github/workflows/breakline.yml": "workflow.yml",
}
_REQUIREMENTS = "requirements-breakline.txt"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", nargs="?", type=Path, default=Path(), metavar="DIR", help="(here)")


def main(args: argparse.Namespace) -> int:
    starter, source = files("breakline") / "starter", _git_source()
    contents = {name: (starter / kept).read_text("utf-8") for name, kept in _FILES.items()}
    contents[_REQUIREMENTS] = (
        "# What the workflow installs: breakline by git URL, and whatever your agent needs.\n"
        f"breakline @ {source or 'git+https://git.example.com/your-copy-of/breakline'}\n"
    )
    if taken := [str(args.dir / name) for name in contents if (args.dir / name).exists()]:
        raise ConfigError(
            f"Nothing was written, because these already exist: {', '.join(taken)}. "
            "Give an empty folder: breakline init DIR."
        )
    for name, text in contents.items():
        write_text(args.dir / name, text)
        print("wrote", visible(str(args.dir / name)))
    if source is None:
        print(f"\nBefore you use the workflow, put breakline's git URL in {_REQUIREMENTS}.")
    enter = "" if args.dir == Path() else f"cd {visible(shlex.quote(str(args.dir)))} && "
    print(f"\nNext: {enter}breakline run campaign.toml --out runs/first")
    return OK


def _git_source() -> str | None:
    """The commit that this copy was installed from, if a CI runner could fetch it too."""
    origin = json.loads(distribution("breakline").read_text("direct_url.json") or "{}")
    if "vcs_info" not in origin or urlsplit(origin["url"]).scheme == "file":
        return None
    return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"
