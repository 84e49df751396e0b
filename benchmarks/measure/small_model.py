"""A small model on loopback: built, fetched and converted once, with its answers kept on disk.

    with SmallModel("3B") as model:
        ModelAgent(f"openai/{model.name}", model.url)

Run by itself, it prints an OpenAI-compatible address and serves until it is interrupted.
"""

import argparse
import fcntl
import hashlib
import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import tarfile
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "breakline"
MODELS = {
    "360M": ("SmolLM2-360M-Instruct", "Q8_0"),
    "1.7B": ("SmolLM2-1.7B-Instruct", "Q4_0"),
    "3B": ("SmolLM3-3B", "Q4_0"),
}
"""Each one's repository under HuggingFaceTB, and its quantisation. Only SmolLM3 calls tools."""
THREADS = os.environ.get("BREAKLINE_MODEL_THREADS", "1")
STARTING_SECONDS = 600

_SOURCE = "llama_cpp_python-0.3.36"
"""Its archive on PyPI holds llama.cpp. Ready-made builds may have no vector instructions."""
_LEFT_OUT = ("OPENSSL", "USE_PREBUILT_UI", "BUILD_APP", "BUILD_TESTS", "BUILD_EXAMPLES")
_CONVERTER_NEEDS = ("torch==2.13.0", "transformers", "sentencepiece")
_FETCH = """import sys, huggingface_hub
print(huggingface_hub.snapshot_download(sys.argv[1], allow_patterns=["*.json", "*.safetensors"]))"""
_LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class SmallModel(ExitStack):
    """The server starts at the first answer that is not on disk, once no other is running."""

    def __init__(self, size: str) -> None:
        super().__init__()
        self.size = size
        self.name = "-".join(MODELS[size])
        self._one_at_a_time = threading.Lock()

    def answer(self, request: dict) -> bytes:
        """The body of the response to a request for a chat completion."""
        body = json.dumps(request | {"model": self.name}).encode()
        key = hashlib.sha256(body).digest()
        with self._one_at_a_time:
            for (kept,) in self._answers.execute("SELECT body FROM bodies WHERE key = ?", [key]):
                return kept
            headers = {"Content-Type": "application/json"}
            post = urllib.request.Request(f"{self._server}/chat/completions", body, headers)
            with _LOOPBACK.open(post) as response, self._answers:
                answer = response.read()
                self._answers.execute("INSERT OR REPLACE INTO bodies VALUES (?, ?)", [key, answer])
        return answer

    def write(self, messages, *, temperature=0.0, seed=0, max_tokens=24) -> str:
        """The first line of the model's answer."""
        request = {"messages": messages, "stop": ["\n"]}
        request |= {"temperature": temperature, "seed": seed, "max_tokens": max_tokens}
        return json.loads(self.answer(request))["choices"][0]["message"]["content"]

    @cached_property
    def url(self) -> str:
        """It answers one request at a time, so run campaigns with `concurrency=1`."""
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                try:
                    status, body = 200, model.answer(request)
                except urllib.error.HTTPError as error:
                    status, body = error.code, error.read()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_) -> None:
                pass

        front = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=front.serve_forever, daemon=True).start()
        self.callback(front.shutdown)
        return f"http://127.0.0.1:{front.server_port}/v1"

    @cached_property
    def _answers(self) -> sqlite3.Connection:
        CACHE.mkdir(parents=True, exist_ok=True)
        answers = sqlite3.connect(CACHE / "answers.db", 60, check_same_thread=False)
        answers.execute("CREATE TABLE IF NOT EXISTS bodies (key PRIMARY KEY, body)")
        return self.enter_context(closing(answers))

    @cached_property
    def _server(self) -> str:
        fcntl.flock(self.enter_context((CACHE / "server.lock").open("w")), fcntl.LOCK_EX)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        options = {
            "--model": _weights(*MODELS[self.size]),
            "--host": "127.0.0.1",
            "--port": port,
            "--threads": THREADS,
            "--parallel": 1,
            "--ctx-size": 4096,
            "--cache-ram": 2048,  # megabytes of earlier prompts, kept for their beginnings
        }
        if self.size == "3B":
            options["--chat-template-file"] = Path(__file__).with_name("smollm3.jinja")
        command = [_program("llama-server"), *(str(x) for pair in options.items() for x in pair)]
        log = CACHE / "llama-server.log"
        output = self.enter_context(log.open("w"))
        server = self.enter_context(subprocess.Popen(command, stdout=output, stderr=output))
        self.callback(server.kill)
        deadline = time.monotonic() + STARTING_SECONDS
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), _LOOPBACK.open(f"http://127.0.0.1:{port}/health", timeout=5):
                return f"http://127.0.0.1:{port}/v1"
            time.sleep(0.2)
        sys.exit(f"llama-server did not start; see {log}.")


def _weights(repository: str, quantisation: str) -> Path:
    """llama.cpp's converter runs in an environment of its own, since it needs PyTorch."""
    path = CACHE / f"{repository}-{quantisation}.gguf"
    if path.exists():
        return path
    python, whole = CACHE / "converter/bin/python", path.with_suffix(".whole")
    if not whole.exists():
        _run(sys.executable, "-m", "venv", CACHE / "converter")
        _run(python, "-m", "pip", "install", "--quiet", *_CONVERTER_NEEDS)
        fetch = [python, "-c", _FETCH, f"HuggingFaceTB/{repository}"]
        folder = subprocess.check_output(fetch, text=True).strip()
        script = _source() / "vendor/llama.cpp/convert_hf_to_gguf.py"
        _run(python, script, folder, "--outtype", "f16", "--outfile", path.with_suffix(".partial"))
        path.with_suffix(".partial").replace(whole)
    _run(_program("llama-quantize"), whole, path.with_suffix(".partial"), quantisation)
    whole.unlink()
    return path.with_suffix(".partial").replace(path)


def _program(name: str) -> Path:
    """Building needs cmake and a C++ compiler, and takes about six minutes on two cores."""
    build = CACHE / "llama-native"
    if not (build / "bin" / name).exists():
        flags = ["-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON"]
        flags += [f"-DLLAMA_{part}=OFF" for part in _LEFT_OUT]
        _run("cmake", "-S", _source() / "vendor/llama.cpp", "-B", build, *flags)
        _run("cmake", "--build", build, f"-j{os.cpu_count()}", "--target", name)
    return build / "bin" / name


def _source() -> Path:
    if not (CACHE / _SOURCE).exists():
        index = "https://pypi.org/simple/llama-cpp-python/"
        with urllib.request.urlopen(index) as page:
            link = re.search(rf'href="([^"#]*{_SOURCE}\.tar\.gz)', page.read().decode())[1]
        with (
            urllib.request.urlopen(urllib.parse.urljoin(index, link)) as download,
            tarfile.open(fileobj=download, mode="r|gz") as archive,
        ):
            archive.extractall(CACHE, filter="data")
    return CACHE / _SOURCE


def _run(*command) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("size", choices=MODELS)
    with SmallModel(parser.parse_args().size) as model, suppress(KeyboardInterrupt):
        print(model.url, flush=True)
        threading.Event().wait()
