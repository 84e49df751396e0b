"""Pages whose text is their score, and a detector served over real HTTP."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler

from breakline import detectors
from breakline.detectors import Page
from tests.support.model_server import LoopbackServer

# One clean validation page is enough for this budget, and sets the threshold.
score, mutate, attack = (
    partial(action, fpr=0.5) for action in (detectors.score, detectors.mutate, detectors.attack)
)


def read_number(text):
    return float(text.split()[0])


def scored_pages(validation_clean, test_clean, test_attacked, **fields):
    """Under the time split, `read_number` gives these scores. Each text is distinct."""
    rows = [(0, 0, 1), (9, 1, 1), (9, 1, 7)]
    rows += [(score, 0, 7) for score in validation_clean]
    rows += [(score, 0, 10) for score in test_clean]
    rows += [(score, 1, 10) for score in test_attacked]
    return [
        Page(f"{score:<24} page {number:05}", label, month=month, **fields)
        for number, (score, label, month) in enumerate(rows)
    ]


def first(card):
    return card.summary()["detectors"][0]


@contextmanager
def serve(answer):
    """`answer(body, headers)` gives a status and a JSON value. Yields the URL and the bodies."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(body := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            status, value = answer(body, self.headers)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

        def log_message(self, *_):
            pass

    with LoopbackServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/score", bodies
        finally:
            server.shutdown()
