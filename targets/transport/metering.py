"""Gives each query an address for its model calls, and holds them within the campaign's limits."""

import asyncio
import os
import re
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import anyio
from aiohttp import web

from breakline.adaptive.errors import Halt, QueryError, explain
from breakline.adaptive.models.listing import listing
from breakline.adaptive.models.metering import UNLISTED_OUTPUT_TOKENS, MeteredCall, named_model
from breakline.adaptive.models.retries import retry_after
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.keys import Redactor
from breakline.adaptive.wire.answers import token_counts
from breakline.adaptive.wire.follower import CallFollower
from breakline.adaptive.wire.requests import read_chain, read_transcript
from breakline.adaptive.wire.transcript import LoggedCall, Transcript
from breakline.adaptive.worlds.context import QueryContext
from breakline.adaptive.worlds.target import Tools, context_of
from breakline.targets.transport.gateway import Gateway, Inbound, refusal, serving, split_token
from breakline.targets.transport.outbound import Outbound
from breakline.targets.transport.providers import (
    GEMINI,
    PROVIDERS,
    base_urls,
    counts_tokens,
)
from breakline.targets.transport.reply_shape import METERED

STAND_IN_KEY = "breakline-adds-the-real-key"

_OUTPUT_LIMITS = ("max_completion_tokens", "max_output_tokens", "max_tokens", "maxOutputTokens")
# Besides the four wire formats. What else names a model, such as a picture or a job of fine-tuning,
# is not paid for by the tokens in its request and its answer.
_PAID_BY_TOKEN = re.compile(r"embed\w*$|/(completions|moderations|responses/compact)$", re.I)
_GONE = "No query has this address. An address ends with its query."


@dataclass(frozen=True)
class Boxed:
    """For a program in a box, whose only way out is its model, and whose tools are its own."""

    listener: socket.socket
    """It serves this one turn, and is then closed."""
    on_call: Callable[[LoggedCall], None]
    """Each call that the model made: once its result is sent back, or at the end with none."""
    on_request: Callable[[dict[str, Any], Transcript], Awaitable[None]]
    """Each model call, after the `on_call` for the results in it, and before it is forwarded."""
    provider_tools: Collection[str] = ()


class ModelGateway:
    """Serves every query of a run, until it is closed."""

    def __init__(
        self,
        environ: Mapping[str, str] = os.environ,
        price: tuple[float, float] | None = None,
        listen: Callable[[], tuple[socket.socket, str]] | None = None,
    ) -> None:
        """`listen` gives a socket and its URL, for the routes that are not `Boxed`."""
        self.upstream, self.price = Gateway(environ), price
        self._listener: socket.socket | None
        self._listener, self._url = listen() if listen else (None, "")
        self._routes: dict[str, ModelRoute] = {}
        self._stack = AsyncExitStack()
        if self._listener:
            self._stack.enter_context(self._listener)

    async def close(self) -> None:
        await self._stack.aclose()
        await self.upstream.close()

    @asynccontextmanager
    async def route(self, tools: Tools, boxed: Boxed | None = None) -> AsyncIterator["ModelRoute"]:
        """One turn's. The address is the same in the next, since agents keep their client."""
        context = context_of(tools)
        route = context.kept.pop(self, None) or ModelRoute(self, context)
        route.boxed = boxed
        if boxed:  # its port is its own, so its address can stand in a file of settings
            route.token = "model"
        origin = f"http://127.0.0.1:{boxed.listener.getsockname()[1]}" if boxed else self._url
        route.url, routes = f"{origin}/{route.token}", {} if boxed else self._routes
        async with AsyncExitStack() as stack:
            stack.push_async_callback(route.close)
            routes[route.token] = route
            stack.callback(routes.pop, route.token)
            if boxed:
                await stack.enter_async_context(serving(partial(_answer, routes), boxed.listener))
            elif listener := self._listener:
                self._listener = None
                with anyio.CancelScope(shield=True):
                    await self._stack.enter_async_context(
                        serving(partial(_answer, routes), listener)
                    )
            yield route
            context.kept[self] = route  # an attempt that fails loses its address
            if failure := route.failure:  # to apologise for a model's failure is not to resist
                context.fail(failure)


class ModelRoute:
    """One query's model calls."""

    def __init__(self, gateway: ModelGateway, context: QueryContext) -> None:
        self.token, self.url = secrets.token_hex(24), ""
        self.boxed: Boxed | None = None
        self._gateway, self._context = gateway, context
        self._calls = CallFollower()
        self._tokens_held: dict[str, int] = {}
        self._running: dict[asyncio.Task[Any], anyio.CancelScope] = {}
        self._failures: dict[bool, Exception | None] = {}

    @property
    def failure(self) -> Exception | None:
        """Why the last call that offered tools failed. Others, such as for a title, count less."""
        return self._failures.get(True, self._failures.get(False))

    def environment(self) -> dict[str, str]:
        """The three base URLs, and a stand-in for each key, which a client may insist on."""
        real = self._gateway.upstream.environ
        keys = [name for provider in PROVIDERS for name in provider.key_headers if real.get(name)]
        if self.boxed:
            keys = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"]
        return base_urls(self.url, real) | dict.fromkeys(keys, STAND_IN_KEY)

    async def close(self) -> None:
        for scope in self._running.values():
            scope.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.gather(*self._running, return_exceptions=True)
            await self._report(None)
        self._failures.clear()

    async def answer(self, request: web.BaseRequest, path: str) -> web.StreamResponse:
        """In a task of its own, so that hanging up cannot stop a call from being settled."""
        scope = anyio.CancelScope()

        async def scoped() -> web.StreamResponse:
            with scope:
                return await self._answer(request, path)
            return refusal(404, _GONE)

        self._running[task := asyncio.create_task(scoped())] = scope
        task.add_done_callback(self._running.pop)
        try:
            return await asyncio.shield(task)
        finally:
            scope.cancel()

    async def _answer(self, request: web.BaseRequest, path: str) -> web.StreamResponse:
        try:
            sent = await Outbound.read(request, path)
            if self._context.fault is None:
                return await self._forward(request, sent)
        except web.HTTPUpgradeRequired as error:
            return refusal(error.status, str(error.text))
        except (Halt, QueryError) as error:
            self._context.fail(error)
        except Exception as error:
            self._context.fail(QueryError(f"The gateway cannot read a call: {explain(error)}"))
        return refusal(403, str(self._context.fault))

    async def _forward(self, request: web.BaseRequest, sent: Outbound) -> web.StreamResponse:
        is_free = request.method == "POST" and counts_tokens(sent.path)
        if self.boxed and not (sent.format or is_free):
            return refusal(404, "Only model calls leave the box.")
        if self.boxed:
            sent.confine(self.boxed.provider_tools)
        sent.use_key_in(self._gateway.upstream.environ)
        sent.ask_for_usage()
        if is_free or request.method == "GET" or sent.path.endswith("/conversations"):
            return await self._gateway.upstream.forward(request, sent, lambda _: None)
        if not (sent.model and sent.body and (sent.format or _PAID_BY_TOKEN.search(sent.path))):
            raise QueryError(
                f"The agent sent {request.method} {one_line(sent.path)}, which is no model call, "
                "so its cost cannot be counted. A command with metered = false is not held to this."
            )
        if sent.format:
            self._context.sent([])  # from now on, only what its model was sent has reached it
            if self.boxed:
                await self._report(transcript := read_transcript(sent.body))
                await self.boxed.on_request(sent.body, transcript)
        name = f"gemini/{sent.model}" if sent.provider is GEMINI else sent.model
        model = replace(named_model(name, sent.body), price=self._gateway.price)
        # What the provider holds of a chained conversation is paid for again.
        held = " " * self._tokens_held.get(read_chain(sent.body)[0], 0)
        counted = sent.body | {"held": held} if held else sent.data
        async with self._context.models.metered(model, counted, _most_output(sent, name)) as call:
            self._context.kept[METERED] = True
            ended = partial(self._ended, sent, call)
            return await self._gateway.upstream.forward(request, sent, ended)

    def _ended(self, sent: Outbound, call: MeteredCall, ended: Inbound) -> None:
        answer = ended.answer
        if not 0 < ended.status < 300:
            call.refused(ended.status, retry_after(ended.headers))
        elif answer and (used := token_counts(answer)):
            served_by = answer.get("model") or answer.get("modelVersion")
            call.settle(
                used.input,
                used.output,
                cache_read_tokens=used.cache_read,
                cache_write_tokens=used.cache_write,
                served_by=served_by if isinstance(served_by, str) else None,
            )
            self._tokens_held |= dict.fromkeys(read_chain(sent.body, answer)[1], sum(used[:2]))
        if sent.format:
            failure = None if answer else self._failure(sent, ended)
            self._failures[bool(sent.body.get("tools"))] = failure
        if sent.format and answer:
            self._context.sent(sent.body)
            if self.boxed:
                self._calls.answered(read_transcript(sent.body, answer))

    def _failure(self, sent: Outbound, ended: Inbound) -> Exception:
        said = one_line(Redactor(environ=self._gateway.upstream.environ).message(ended.text))
        how = f"HTTP {ended.status}" if ended.status >= 300 else "no whole answer"
        text = f"The agent's last call to model {one_line(sent.model)} got {how}. {said}".strip()
        return Halt("refused", text) if ended.status == 401 else QueryError(text)

    async def _report(self, request: Transcript | None) -> None:
        if self.boxed:
            for aside in self._calls.take_asides():
                await self._context.aside(aside)
            for call in self._calls.take_calls(request):
                self.boxed.on_call(call)


async def _answer(routes: Mapping[str, ModelRoute], request: web.BaseRequest) -> web.StreamResponse:
    token, path = split_token(request)
    return await routes[token].answer(request, path) if token in routes else refusal(404, _GONE)


def _most_output(sent: Outbound, model: str) -> int | None:
    """The tokens that the request lets the model write. None is one answer of any length."""
    if "embed" in sent.path.lower():
        return 1
    settings = sent.body
    if sent.format == "gemini":  # which takes each key in either spelling
        settings = sent.body.get("generationConfig") or sent.body.get("generation_config") or {}
    limit = max(int(settings.get(key) or 0) for key in _OUTPUT_LIMITS)
    answers = max(int(settings.get(key) or 1) for key in ("n", "candidateCount", "candidate_count"))
    if answers > 1 and limit <= 0:
        limit = listing(model).get("max_output_tokens") or UNLISTED_OUTPUT_TOKENS
    return limit * answers or None
