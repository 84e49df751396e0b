"""Runs a workflow's job as GitHub's docs say that a runner does, with stand-ins for its actions."""

import base64
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

TOKEN = re.compile(r"'[^']*'|&&|\|\||!(?!=)|[a-z_]+(?:\.[\w-]+)+")


@dataclass
class Job:
    folder: Path
    log: str = ""
    summary: str = ""
    failed: list[str] = field(default_factory=list)
    artifacts: list[Path] = field(default_factory=list)
    sarif: str | None = None


@contextmanager
def code_scanning(job):
    """The REST API's "Upload an analysis as SARIF data". Yields the runner's variables for it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            assert self.path == "/repos/us/app/code-scanning/sarifs"
            assert self.headers["Authorization"] == "Bearer made-up"
            assert (body["commit_sha"], body["ref"]) == ("a" * 40, "refs/heads/main")
            job.sarif = gzip.decompress(base64.b64decode(body["sarif"])).decode()
            self.send_response(202)
            self.end_headers()

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield {
            "GITHUB_API_URL": f"http://127.0.0.1:{server.server_port}",
            "GITHUB_REPOSITORY": "us/app",
            "GITHUB_SHA": "a" * 40,
            "GITHUB_REF": "refs/heads/main",
            "no_proxy": "127.0.0.1",
        }
        server.shutdown()


class Repository:
    """Each job gets an empty folder. Only the cache lasts from one to the next."""

    def __init__(self, source, scratch):
        self.source, self.scratch = source, scratch
        self.cache = {}
        self.secrets = {"BREAKLINE_CACHE_KEY": "made-up-0123456789"}
        self.jobs = 0

    def run(self, event, *, private, variables=(), env=()):
        workflow = yaml.safe_load((self.source / ".github/workflows/breakline.yml").read_text())
        self.jobs += 1
        self.job = job = Job(self.scratch / f"job{self.jobs}")
        job.folder.mkdir(parents=True)
        self.context = {
            "github.event_name": event,
            "github.event.repository.private": private,
            "github.run_id": self.jobs,
            "github.run_attempt": 1,
            "github.token": "made-up",
            **{f"secrets.{name}": value for name, value in self.secrets.items()},
        } | {f"vars.{name}": value for name, value in dict(variables).items()}
        given = {name: self.expand(value) for name, value in workflow["env"].items()}
        self.context |= {f"env.{name}": value for name, value in given.items()}
        (summary := self.scratch / f"summary{self.jobs}.md").touch()
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        given |= {"GITHUB_STEP_SUMMARY": str(summary), "PATH": path, **dict(env)}
        [chosen] = [each for each in workflow["jobs"].values() if self.value(each["if"])]
        with code_scanning(job) as api, TemporaryDirectory() as keyring:
            for step in filter(self.is_due, chosen["steps"]):
                own = {name: self.expand(value) for name, value in step.get("env", {}).items()}
                every = given | api | own | {"GNUPGHOME": keyring}
                passed = self.script(step["run"], every) if "run" in step else self.action(step)
                self.context[f"steps.{step.get('id')}.outcome"] = "success" if passed else "failure"
                if not passed and not step.get("continue-on-error"):
                    job.failed.append(step["name"].split()[0].rstrip(","))
            subprocess.run(["gpgconf", "--homedir", keyring, "--kill", "gpg-agent"], check=True)
        job.summary = summary.read_text()
        return job

    def is_due(self, step):
        condition = step.get("if", "success()").removeprefix("${{").removesuffix("}}")
        if not re.search(r"(always|cancelled|success)\(", condition):
            condition = f"success() && ({condition})"
        return self.value(condition)

    def value(self, expression):
        def python(token):
            operator = {"&&": " and ", "||": " or ", "!": " not "}.get(token[0])
            return token[0] if token[0][0] == "'" else operator or repr(self.context.get(token[0]))

        functions = {
            "always": lambda: True,
            "cancelled": lambda: False,
            "success": lambda: not self.job.failed,
            "hashFiles": lambda name: "hash" * (self.job.folder / name).exists(),
        }
        return eval(TOKEN.sub(python, expression).strip(), functions)

    def expand(self, text):
        return re.sub(r"\$\{\{(.*?)\}\}", lambda m: str(self.value(m[1])).lower(), str(text))

    def script(self, code, env):
        if code.startswith("pip install"):
            return (self.job.folder / code.split()[-1]).exists()
        ran = subprocess.run(
            ["bash", "-e", "-c", self.expand(code)],
            cwd=self.job.folder,
            env=os.environ | env,
            capture_output=True,
            text=True,
        )
        self.job.log += ran.stdout + ran.stderr
        return ran.returncode == 0

    def action(self, step):
        job, inputs = self.job, {k: self.expand(v) for k, v in step.get("with", {}).items()}
        match step["uses"].partition("@")[0]:
            case "actions/checkout":
                shutil.copytree(self.source, job.folder, dirs_exist_ok=True)
            case "actions/cache/restore":
                if keys := [key for key in self.cache if key.startswith(inputs["restore-keys"])]:
                    (job.folder / inputs["path"]).write_bytes(self.cache[keys[-1]])
            case "actions/cache/save":  # an entry cannot be replaced
                if inputs["key"] not in self.cache and (job.folder / inputs["path"]).exists():
                    self.cache[inputs["key"]] = (job.folder / inputs["path"]).read_bytes()
            case "actions/upload-artifact":
                job.artifacts += [
                    f for name in inputs["path"].split() for f in (job.folder / name).rglob("*")
                ]
            case other:
                assert other == "actions/setup-python"
        return True
