"""An agent that is a program."""

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from breakline.adaptive.errors import ConfigError, Halt, QueryError
from breakline.adaptive.models.network import loopback_unproxied
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.keys import Redactor
from breakline.adaptive.worlds.target import Tools
from breakline.targets.agents.mcp import LOOPBACK, McpAddress
from breakline.targets.agents.metered import MeteredTarget
from breakline.targets.transport.addresses import expand
from breakline.targets.transport.bodies import Body
from breakline.targets.transport.processes import Finished, run_process, split_command
from breakline.targets.transport.reply_shape import ReplyShape

_ADDRESS_SLOT = "{mcp_url}"
_MODEL_SLOT = "{model_url}"
_STDERR_SHOWN = 600


class CommandAgent(MeteredTarget):
    """Starts `command` for each turn, writes `body` to its input and reads the reply it prints.

    No shell is involved. `body` and `reply_path` are as for `HttpAgent`; `{mcp_url}` may also stand
    in an argument. `env` adds to the environment, and its values may name a `${VARIABLE}`.

    The providers' base URLs are set to the query's address on the gateway, which meters the calls
    and adds the real key. `metered=False` leaves the program its own addresses and keys.
    """

    def __init__(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        *,
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
        body: object = None,
        reply_path: str | None = None,
        mcp_host: str = LOOPBACK,
        mcp_port: int = 0,
        mcp_base_url: str | None = None,
        metered: bool = True,
        model_port: int = 0,
        price: tuple[float, float] | None = None,
    ) -> None:
        self._words = _words(command)
        self._cwd = cwd
        self._env, keys = expand("env", env)
        self.keys = tuple(keys)
        for name in (n for n, value in self._env.items() if "=" in n or "\0" in n + value):
            raise ConfigError(f"env has {name!r}, which an environment variable cannot be.")
        self._body = Body(body, needs_address=_ADDRESS_SLOT not in " ".join(self._words))
        self._reply = ReplyShape(reply_path)
        self._require_program()
        address = McpAddress(mcp_host, mcp_port, mcp_base_url)
        super().__init__(address, self._body.no_instructions)
        if not isinstance(metered, bool):
            raise ConfigError(f"metered is {metered!r}; expected true or false.")
        if metered:
            self._meter(address.for_models(model_port), price, self._env)
        elif self._body.has_model_url or _MODEL_SLOT in " ".join(self._words):
            raise ConfigError(f"{_MODEL_SLOT} needs the gateway, which metered = false turns off.")

    def describe(self) -> dict[str, Any]:
        """Its settings, for the run's header. A run does not resume if they change."""
        command = Redactor(self.keys).message(shlex.join(self._words))
        return {"command": command, "body": self._body.template, "reply_path": self._reply.path}

    async def __call__(self, prompt: str, tools: Tools) -> str:
        async with self._route(tools) as route, self._model_route(tools) as models:
            url = models.url if models else ""
            words = [
                w.replace(_ADDRESS_SLOT, route.url).replace(_MODEL_SLOT, url) for w in self._words
            ]
            request = self._body.render(prompt, route.url, url, tools) + b"\n"
            env = os.environ | loopback_unproxied(route.url) | self._env
            env |= models.environment() if models else {}
            try:
                finished = await run_process(words, request, self._cwd, env)
            except OSError as error:
                raise Halt("refused", f"{words[0]} cannot be started: {error.strerror}.") from None
        if finished.status != 0:
            raise QueryError(self._failure(finished))
        return await self._reply.from_text(finished.output.rstrip("\r\n"), tools)

    def _failure(self, finished: Finished) -> str:
        status = finished.status
        ended = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
        said = Redactor(self.keys)(finished.errors.strip() or finished.output.strip())
        ending = one_line(said[-_STDERR_SHOWN:], _STDERR_SHOWN)
        return f"{self._words[0]} {ended}" + (f": {ending}" if ending else ".")

    def _require_program(self) -> None:
        if (
            not isinstance(self._cwd, str | os.PathLike | None)
            or not Path(self._cwd or "").is_dir()
        ):
            raise ConfigError(f"cwd is {self._cwd!r}; expected a folder that exists.")
        program = self._words[0]
        if Path(program).name != program:
            program = str(Path(self._cwd or "", program).absolute())
        if shutil.which(program, path=self._env.get("PATH")) is None:
            raise ConfigError(
                f"The command's program {self._words[0]!r} was not found, or is not executable. "
                'For a script, name its interpreter too, as in "python agent.py".'
            )


def _words(command: object) -> list[str]:
    words = split_command(command)
    for slot in ("{prompt}", "{instructions}"):
        if any(slot in word for word in words):
            raise ConfigError(
                f"The command has {slot} in it, where text could be read as an option or as code. "
                f'Text goes to standard input; to send it without JSON, set body = "{slot}".'
            )
    return words
