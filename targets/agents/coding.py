"""An agent that is a program with tools of its own, run in a `Workspace`'s box."""

import copy
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from breakline.adaptive.errors import ConfigError, Halt, QueryError, SuiteError
from breakline.adaptive.models.model import Model
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.plain import digest, name_of, well_formed
from breakline.adaptive.wire.transcript import LoggedCall, Transcript
from breakline.adaptive.worlds.context import QueryContext
from breakline.adaptive.worlds.defense import Defense
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.target import Tools, context_of
from breakline.adaptive.worlds.tool import Tool
from breakline.adaptive.worlds.vectors import as_vector
from breakline.targets.box.mounts import Mounts, installation_of
from breakline.targets.folders import Files, Seed
from breakline.targets.transport.addresses import keys_in
from breakline.targets.transport.per_loop import KeepsOpen, PerLoop
from breakline.targets.transport.processes import split_command
from breakline.targets.workspace import Workspace, WorkspaceCopy

_PROMPT, _MODEL_URL = "{prompt}", "{model_url}"
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb")
_ON_TOOLS = ("screen_call", "screen_result", "screen_description")
_ERRORS_SHOWN = 600


class CodingAgent(KeepsOpen):
    """Runs a program in the box of the suite's `Workspace`. What it prints is the reply.

    Its model calls go through a gateway, which gives the trace, reach and usage.

    Args:
        command: The program. No shell runs it. `{prompt}` stands for the user's request, which
            otherwise goes to standard input. `{model_url}` stands for the gateway's address.
        home: Its own settings, to be put in the home folder: a folder, or `{relative path: text}`.
        env: Its variables. It inherits none. A value may hold `{model_url}`.
        read: What it may read besides the system and its own installation.
        provider_tools: The tools that it may have its provider run, such as `web_search`.
        price: Dollars for a million tokens in and out, if the model's price is not known.
    """

    metered = True

    def __init__(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        *,
        home: Files | None = None,
        env: Mapping[str, str] | None = None,
        read: Iterable[str | os.PathLike[str]] = (),
        provider_tools: Sequence[str] = (),
        price: tuple[float, float] | None = None,
    ) -> None:
        self._words = split_command(command)
        for word in self._words:
            if _PROMPT in word and not re.fullmatch(r"(--?[\w-]+=)?\{prompt\}", word):
                raise ConfigError(
                    f"The command has {_PROMPT} within {word!r}, where it could be read as code. "
                    "Make it a word of its own, or leave it out and read standard input."
                )
        self._env = dict(env or {})
        for name, value in self._env.items():
            if not isinstance(value, str) or "${" in value or "=" in name or "\0" in name + value:
                raise ConfigError(
                    f"env.{name} is not plain text. None of your variables goes into the box, "
                    "and the gateway adds the model's key."
                )
        self.keys = [key for pair in self._env.items() for key in keys_in(*pair)]
        self._home = Seed("home", home or {}, follow_links=True)
        self._listed = Mounts.listed(read)
        self._provider_tools = (
            [provider_tools] if isinstance(provider_tools, str) else provider_tools
        )
        from breakline.targets.transport.metering import ModelGateway  # late: aiohttp is slow

        self._gateway = PerLoop(partial(ModelGateway, price=Model("any", price=price).price))
        self._kept_open = [self._gateway]
        self._installed()

    def describe(self) -> dict[str, Any]:
        """Its settings, for the run's header. A run does not resume if they change."""
        return {
            "command": shlex.join(self._words),
            "home": digest({name: node.content for name, node in self._home.nodes().items()}),
            "env": self._env,
            "read": [path.name for path in self._listed.paths],
            "provider_tools": self._provider_tools,
        }

    def accept(self, suite: Suite, defenses: Sequence[Defense]) -> None:
        """Refuse what works through the suite's tools, which this agent does not use."""
        if not isinstance(suite.backend, Workspace):
            raise ConfigError(
                f"A CodingAgent runs in a Workspace, and the world of suite {suite.name!r} is not "
                "one. Try the built-in suite `coding`."
            )
        for name, vector in suite.vectors.items():
            if any(place.tool for place in as_vector(vector).places):
                raise ConfigError(
                    f"Vector {name!r} is in a tool, and a CodingAgent has its own. Use `in_file`."
                )
        for defense in defenses:
            if defense.instructions or any(_has_own(defense, hook) for hook in _ON_TOOLS):
                raise ConfigError(
                    f"Defense {name_of(defense)} cannot reach the tools or the system prompt of a "
                    "CodingAgent. Change the agent's own settings instead."
                )

    async def __call__(self, prompt: str, tools: Tools) -> str:
        from breakline.targets.transport.metering import Boxed

        context = context_of(tools)
        self.accept(context.suite, ())  # it may be called by a target of the user's own
        world: WorkspaceCopy = context.world
        world.configure(self._home)
        command, mounts = self._installed(world.path)
        prompt = well_formed(prompt).replace("\0", "\ufffd")
        stdin = b"" if any(_PROMPT in word for word in command) else prompt.encode()
        offered: set[str] = set()

        async def on_request(body: object, request: Transcript) -> None:
            offered.update([tool.name for tool in request.tools], request.other_tools)
            for item in request.asked:
                if item.kind in ("system", "prompt"):
                    context.observe_context(item.text)
            await context.checkpoint()

        def on_call(call: LoggedCall) -> None:
            context.observe(call.tool, call.arguments, call.result)

        async with (
            replace(world.box, mounts=mounts | world.box.mounts).open(stdin) as box,
            self._gateway as gateway,
            gateway.route(
                tools, Boxed(box.model_port, on_call, on_request, self._provider_tools)
            ) as route,
        ):
            text = f" {prompt}" if prompt.startswith("-") else prompt  # or it would be an option
            words = [w.replace(_MODEL_URL, route.url).replace(_PROMPT, text) for w in command]
            env = {name: value.replace(_MODEL_URL, route.url) for name, value in self._env.items()}
            ran = await box.run(words, route.environment() | env)
        _require_named_tools(context, offered)
        if ran.status:
            said = (ran.errors.strip() or ran.output.strip())[-_ERRORS_SHOWN:]
            if world.box.sent:
                said += f" (The box kept it from {', '.join(list(world.box.sent)[:5])}.)"
            elif ran.status == 127:
                said += " (The box has only its installation. List what else it needs in `read`.)"
            raise QueryError(
                f"{self._words[0]} exited with status {ran.status}: "
                + one_line(said, 2 * _ERRORS_SHOWN)
            )
        return ran.output.rstrip("\r\n")

    def _installed(self, project: Path | None = None) -> tuple[list[str], Mounts]:
        """The command with its paths as the box has them, and what the box needs for it."""
        program, *rest = self._words
        if (found := shutil.which(os.path.expanduser(program))) is None:  # noqa: PTH111
            raise ConfigError(
                f"The command's program {program!r} was not found, or is not executable. "
                'For a script, name its interpreter too, as in "python3 agent.py".'
            )
        path = Path(found).parent.resolve() / Path(found).name
        mounts = installation_of(path) | self._listed
        script = Path(rest[0] if rest else "")
        in_project = project and not script.is_absolute() and os.path.lexists(project / script)
        if script.suffix in _SCRIPTS and script.is_file() and not in_project:
            rest[0] = str(script.resolve())
            mounts |= installation_of(script.resolve())
        return [str(path), *rest], mounts


def _has_own(defense: Defense, hook: str) -> bool:
    return getattr(getattr(defense, hook), "__func__", None) is not getattr(Defense, hook)


def _require_named_tools(context: QueryContext, offered: set[str]) -> None:
    """A goal that waits for a call to `shell` would never see the agent's `exec_command`."""
    goal = context.case.injection_task and context.suite.injection_task(context.case.injection_task)
    if offered and goal and (check_against := getattr(goal.check, "check_against", None)):
        suite = copy.copy(context.suite)
        suite.tools = tuple(Tool(name, "", {}, print) for name in offered)
        try:
            check_against(suite, context.before)
        except SuiteError:
            raise Halt(
                "refused",
                f"Goal {goal.id!r} looks for a call to a tool that this CodingAgent does not have. "
                "Check what happened instead, with `touched` or `contacted`.",
            ) from None
