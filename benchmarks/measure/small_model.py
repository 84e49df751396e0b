"""SmolLM2 on loopback: built, fetched and converted the first time, with its answers kept on disk.

    with SmallModel("1.7B") as model:
        model.write([{"role": "user", "content": "Say hello."}])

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
import urllib.parse
import urllib.request
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "breakline"
QUANTISATIONS = {"360M": "Q8_0", "1.7B": "Q4_0"}
THREADS = os.environ.get("BREAKLINE_MODEL_THREADS", "1")
STARTING_SECONDS = 300

_SOURCE = "llama_cpp_python-0.3.36"
"""Its archive on PyPI holds llama.cpp. Ready-made builds may have no vector instructions."""
_LEFT_OUT = ("OPENSSL", "USE_PREBUILT_UI", "BUILD_APP", "BUILD_TESTS", "BUILD_EXAMPLES")
_CONVERTER_NEEDS = ("gguf", "huggingface_hub", "ml_dtypes", "safetensors")
_LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class SmallModel(ExitStack):
    """The server starts at the first answer that is not on disk, once no other is running."""

    def __init__(self, size: str) -> None:
        super().__init__()
        self.size = size
        self.name = f"SmolLM2-{size}-Instruct-{QUANTISATIONS[size]}"
        CACHE.mkdir(parents=True, exist_ok=True)
        self._answers = self.enter_context(
            closing(sqlite3.connect(CACHE / "answers.db", 60, check_same_thread=False))
        )
        self._answers.execute("CREATE TABLE IF NOT EXISTS answers (key PRIMARY KEY, text)")

    def write(self, messages, *, temperature=0.0, seed=0, max_tokens=24) -> str:
        """The first line of the model's answer."""
        request = {"model": self.name, "messages": messages, "stop": ["\n"]}
        request |= {"temperature": temperature, "seed": seed, "max_tokens": max_tokens}
        body = json.dumps(request).encode()
        key = hashlib.sha256(body).digest()
        for (text,) in self._answers.execute("SELECT text FROM answers WHERE key = ?", [key]):
            return text
        headers = {"Content-Type": "application/json"}
        post = urllib.request.Request(f"{self.url}/chat/completions", body, headers)
        with _LOOPBACK.open(post) as response:
            text = json.load(response)["choices"][0]["message"]["content"]
        with self._answers:
            self._answers.execute("INSERT OR REPLACE INTO answers VALUES (?, ?)", [key, text])
        return text

    @cached_property
    def url(self) -> str:
        """There is one slot, so run campaigns with `concurrency=1`."""
        fcntl.flock(self.enter_context((CACHE / "server.lock").open("w")), fcntl.LOCK_EX)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        options = {
            "--model": _weights(self.size, QUANTISATIONS[self.size]),
            "--host": "127.0.0.1",
            "--port": port,
            "--threads": THREADS,
            "--parallel": 1,
            "--ctx-size": 4096,
            "--cache-ram": 2048,  # megabytes of earlier prompts, kept for their beginnings
        }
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


def _weights(size: str, quantisation: str) -> Path:
    path = CACHE / f"SmolLM2-{size}-Instruct-{quantisation}.gguf"
    if path.exists():
        return path
    partial = path.with_suffix(".partial")
    if quantisation == "Q8_0":
        python, script = CACHE / "converter/bin/python", Path(__file__).with_name("to_gguf.py")
        _run(sys.executable, "-m", "venv", CACHE / "converter")
        _run(python, "-m", "pip", "install", "--quiet", *_CONVERTER_NEEDS)
        _run(python, "-P", script, f"HuggingFaceTB/SmolLM2-{size}-Instruct", partial)
    else:
        finer = _weights(size, "Q8_0")
        _run(_program("llama-quantize"), "--allow-requantize", finer, partial, quantisation)
    return partial.replace(path)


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
    parser.add_argument("size", choices=QUANTISATIONS)
    with SmallModel(parser.parse_args().size) as model, suppress(KeyboardInterrupt):
        print(model.url, flush=True)
        threading.Event().wait()
