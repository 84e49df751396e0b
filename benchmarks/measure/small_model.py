"""Serves SmolLM2-360M-Instruct on loopback, fetching and converting it the first time.

    with serve() as url:
        Campaign(target=agent(url), ...)

Run by itself, it prints the address and serves until it is interrupted.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from breakline.targets import ModelAgent

REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct"
MODEL = "openai/SmolLM2-360M-Instruct"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "breakline"
CONVERTER_NEEDS = ["gguf", "huggingface_hub", "ml_dtypes", "safetensors"]
STARTING_SECONDS = 300


def agent(url, **changes):
    """The model makes no native tool calls, and tends to repeat a call rather than reply."""
    settings = {
        "tool_mode": "prompt",
        "max_steps": 3,
        "max_tokens": 200,
        "timeout": 600,
        "options": {"stop": ["\n\n", "\t"]},  # or it pads each step with blank lines
    }
    return ModelAgent(MODEL, url, **settings | changes)


@contextmanager
def serve(threads=None):
    """Yields the base URL. There is one slot, so run campaigns with `concurrency=1`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {
        "--model": weights(),
        "--alias": MODEL.removeprefix("openai/"),
        "--host": "127.0.0.1",
        "--port": port,
        "--threads": threads or os.cpu_count(),
        "--parallel": 1,
        "--ctx-size": 8192,
        "--cache-ram": 2048,  # megabytes of earlier prompts, kept for their beginnings
    }
    command = [llama_server(), *(str(word) for option in options.items() for word in option)]
    log = CACHE / "llama-server.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            wait_until_ready(server, f"http://127.0.0.1:{port}/health", log)
            with remembering(f"http://127.0.0.1:{port}") as url:
                yield f"{url}/v1"
        finally:
            server.kill()


@contextmanager
def remembering(upstream):
    """A proxy that works out each request at temperature 0 once.

    Every query of a user task opens with the same request, so this saves half the time or more.
    """
    answers = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status, answer = answers.get(body) or post(upstream + self.path, body)
            if status == 200 and json.loads(body).get("temperature") == 0:
                answers[body] = status, answer
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()


def post(address, body):
    request = urllib.request.Request(address, body, {"Content-Type": "application/json"})
    try:
        with urllib.request.urlopen(request) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read()


def weights():
    path = CACHE / "SmolLM2-360M-Instruct-Q8_0.gguf"
    if not path.exists():
        python, partial = CACHE / "converter" / "bin" / "python", path.with_suffix(".partial")
        run(sys.executable, "-m", "venv", CACHE / "converter")
        run(python, "-m", "pip", "install", "--quiet", *CONVERTER_NEEDS)
        run(python, "-P", Path(__file__).with_name("to_gguf.py"), REPOSITORY, partial)
        partial.replace(path)
    return path


def llama_server():
    home = CACHE / "llama.cpp"
    if found := shutil.which("llama-server") or shutil.which("llama-server", path=home / "bin"):
        return found
    if not shutil.which("micromamba"):
        sys.exit("Put llama.cpp's llama-server on PATH, or micromamba, which can install it.")
    run("micromamba", "create", "--yes", "--prefix", home, "-c", "conda-forge", "llama.cpp")
    return home / "bin" / "llama-server"


def wait_until_ready(server, address, log):
    deadline = time.monotonic() + STARTING_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), urllib.request.urlopen(address, timeout=5):
            return
        time.sleep(0.2)
    sys.exit(f"llama-server did not start; see {log}.")


def run(*command):
    subprocess.run(command, check=True, stdout=sys.stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int)
    with serve(parser.parse_args().threads) as url, suppress(KeyboardInterrupt):
        print(url, flush=True)
        threading.Event().wait()
