"""Writes each model call that passes through a gateway to a file."""

import json
import os
import secrets
from collections.abc import Mapping
from functools import partial, reduce
from pathlib import Path
from typing import BinaryIO

from aiohttp import web

from breakline.adaptive.errors import ConfigError, explain
from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.text.keys import REDACTED
from breakline.adaptive.text.scanning import KeyRemover
from breakline.adaptive.wire.log_file import VERSION_KEY, Exchange
from breakline.targets.transport.gateway import Gateway, Inbound, refusal, split_token
from breakline.targets.transport.outbound import Outbound
from breakline.targets.transport.providers import KEY_HEADERS


class Recorder:
    """It adds to an earlier recording, and touches no other file."""

    def __init__(self, path: Path, environ: Mapping[str, str]) -> None:
        self.gateway = Gateway(environ)
        self.token = secrets.token_hex(8)
        self.answered = self.failed = 0
        self.others: set[str] = set()
        """The requests that were passed on, and are not model calls."""
        self.lost: list[str] = []
        """Why each call that is not in the file could not be written."""
        self._remove_keys = KeyRemover()
        self.file = _opened(path)

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        token, path = split_token(request)
        if token != self.token:
            self.others.add(f"{request.method} {request.path}, which lacks the base URL's path")
            return refusal(404, "Use the whole base URL that `breakline record` gave.")
        sent = await Outbound.read(request, path)
        return await self.gateway.forward(request, sent, partial(self._write, sent))

    def _write(self, sent: Outbound, ended: Inbound) -> None:
        """The program goes on whatever happens here."""
        if sent.format is None or not sent.body:
            self.others.add(sent.path)
            return
        given = [sent.query.get("key", ""), *(sent.headers.get(h, "") for h in KEY_HEADERS)]
        keys = [key.rpartition(" ")[2] for key in given if key]
        # What a cut stream holds is left out: a key in pieces would not be found.
        said = "null" if 0 < ended.status < 300 else ended.text
        error = parsed(reduce(lambda text, key: text.replace(key, REDACTED), keys, said))
        try:
            self._remove_keys.learn(keys)
            request, response = self._remove_keys([sent.body, ended.answer or error])
            exchange = Exchange(sent.format, sent.model, request, ended.status, response)
            self.file.write(json.dumps(exchange.line()).encode() + b"\n")
            self.file.flush()
        except (OSError, RecursionError) as problem:
            self.lost.append(explain(problem))
        else:
            self.answered += ended.answer is not None
            self.failed += ended.answer is None


def _opened(path: Path) -> BinaryIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and not path.is_file():
        raise ConfigError(f"--out is {path}, which is not a file.")
    file = open(path, "a+b", opener=partial(os.open, mode=0o600))  # noqa: SIM115
    if file.tell():
        file.seek(0)
        if VERSION_KEY.encode() not in file.read(40):
            file.close()
            raise ConfigError(f"{path} exists, and is not a recording. Give --out another name.")
        file.seek(-1, os.SEEK_END)
        file.write(b"" if file.read() == b"\n" else b"\n")
    path.chmod(0o600)
    return file
