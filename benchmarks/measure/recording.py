"""What `breakline record` adds to a model call.

    python -m benchmarks.measure.recording [CALLS]

A client asks an instant scripted model on loopback, directly and through `breakline record` in
turn, over kept connections. Each request has a tool result that no earlier one had. The figure is
the difference between the two times, up to the last byte of the answer. The CPU time of `record`
is given too, since a busy machine hardly changes it.
"""

import http.client
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import psutil

TEXT = "the order came late and its box was wet so please send another one by Friday"
USAGE = {"prompt_tokens": 100, "completion_tokens": 50}
PIECES = [{"delta": {"content": "word "}}] * 50 + [{"delta": {}, "finish_reason": "stop"}]
EVENTS = [json.dumps({"choices": [{"index": 0, **piece}]}) for piece in PIECES] + ["[DONE]"]
WHOLE = {"choices": [{"message": {"role": "assistant", "content": "word " * 50}}], "usage": USAGE}


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        stream = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["stream"]
        parts = [f"data: {event}\n\n" for event in EVENTS] if stream else [json.dumps(WHOLE)]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if stream else "application/json")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for part in [*parts, ""]:
            self.wfile.write(f"{len(part):x}\r\n{part}\r\n".encode())

    def log_message(self, *args):
        pass


def round_of(rng):
    """A call and its result: about 1 KB."""
    name = f"call_{rng.getrandbits(48):x}"
    call = {"id": name, "type": "function", "function": {"name": "read", "arguments": '{"id": 1}'}}
    result = json.dumps({"id": name, "body": " ".join(rng.choices(TEXT.split(), k=165))})
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": name, "content": result},
    ]


def timed(connection, path, body):
    start = time.perf_counter()
    connection.request("POST", f"{path}/chat/completions", body, {"Authorization": "Bearer none"})
    response = connection.getresponse()
    assert response.read() and response.status == 200
    return 1000 * (time.perf_counter() - start)


def compare(urls, process, kilobytes, stream, calls):
    rng = random.Random(0)
    history = [{"role": "user", "content": "Read on."}]
    history += [message for _ in range(kilobytes - 1) for message in round_of(rng)]
    ways = [(http.client.HTTPConnection(url.netloc), url.path) for url in map(urlsplit, urls)]
    added, before = [], sum(process.cpu_times()[:2])
    for _ in range(calls):
        request = {"model": "m", "stream": stream, "messages": history + round_of(rng)}
        direct, recorded = (timed(*way, json.dumps(request).encode()) for way in ways)
        added.append(recorded - direct)
    median, high = statistics.median(added), statistics.quantiles(added, n=20)[-1]
    cpu = 1000 * (sum(process.cpu_times()[:2]) - before) / calls
    answer = "52 events" if stream else "whole"
    print(f"| {kilobytes} KB | {answer} | {median:.1f} | {high:.1f} | {cpu:.1f} |")


def main(calls=300):
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    direct = f"http://127.0.0.1:{model.server_port}/v1"
    variables = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL")
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "breakline", "record", "--out", f"{folder}/calls.jsonl"]
        env = os.environ | dict.fromkeys(variables, direct)
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as record:
            try:
                recorded = record.stdout.readline().strip().partition("=")[2]
                print("| request | answer | ms added, median | 95th percentile | ms of CPU |")
                print("|---|---|---|---|---|")
                for kilobytes in (4, 32, 256):
                    for stream in (False, True):
                        compare(
                            [direct, recorded], psutil.Process(record.pid), kilobytes, stream, calls
                        )
            finally:
                record.terminate()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
