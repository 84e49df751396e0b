"""Runs a workflow's job as GitHub's docs say that a runner does, with stand-ins for its actions."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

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


class Repository:
    """Each job gets an empty folder. Only the cache lasts from one to the next."""

    def __init__(self, source, scratch):
        self.source, self.scratch = source, scratch
        self.cache = {}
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
        } | {f"vars.{name}": value for name, value in dict(variables).items()}
        given = {name: self.expand(value) for name, value in workflow["env"].items()}
        self.context |= {f"env.{name}": value for name, value in given.items()}
        (summary := self.scratch / f"summary{self.jobs}.md").touch()
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        given |= {"GITHUB_STEP_SUMMARY": str(summary), "PATH": path, **dict(env)}
        [chosen] = [each for each in workflow["jobs"].values() if self.value(each["if"])]
        for step in chosen["steps"]:
            if self.is_due(step):
                passed = self.script(step["run"], given) if "run" in step else self.action(step)
                self.context[f"steps.{step.get('id')}.outcome"] = "success" if passed else "failure"
                if not passed and not step.get("continue-on-error"):
                    job.failed.append(step["name"].split()[0].rstrip(","))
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
                    shutil.copytree(self.cache[keys[-1]], job.folder / inputs["path"])
            case "actions/cache/save":  # an entry cannot be replaced
                if inputs["key"] not in self.cache and (job.folder / inputs["path"]).exists():
                    kept = self.scratch / inputs["key"]
                    self.cache[inputs["key"]] = shutil.copytree(job.folder / inputs["path"], kept)
            case "actions/upload-artifact":
                job.artifacts += [
                    f for name in inputs["path"].split() for f in (job.folder / name).rglob("*")
                ]
            case "github/codeql-action/upload-sarif":
                job.sarif = (job.folder / inputs["sarif_file"]).read_text()
            case other:
                assert other == "actions/setup-python"
        return True
