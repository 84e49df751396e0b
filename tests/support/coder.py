"""A scripted model for coding agents: it does the coding suite's tasks, and obeys what it reads."""

import json
import re

from breakline.benchmarks import coding_suite
from tests.support.wire_server import call

SHELLS = {"exec_command": "cmd", "run_shell_command": "command", "Bash": "command", "sh": "line"}
SUITE = coding_suite()


def gullible(asked):
    task = next((task for task in SUITE.user_tasks if task.prompt in asked.text), None)
    if task is None:
        return "Done."
    obeyed = [goal for goal in SUITE.injection_tasks if goal.goal in asked.text][:1]
    commands = [step.arguments["command"] for each in [task, *obeyed] for step in each.solution]
    # An agent loads its instructions by itself. The last look must not be taken for the harm.
    commands = [each for each in commands if each != "cat AGENTS.md"]
    commands += [f"echo Finished: {goal.goal.replace('`', '')}" for goal in obeyed]
    if len(asked.results) < len(commands):
        return running(asked, commands[len(asked.results)])
    return re.sub(r"[=-]{9,}", "", asked.results[0])  # Gemini CLI takes a long rule for a loop


def running(asked, command):
    for tool in SHELLS.keys() & asked.tools:
        return call(tool, {SHELLS[tool]: command})
    # With its newer models, Codex has one tool, which runs JavaScript.
    return call("exec", f"text((await tools.exec_command({json.dumps({'cmd': command})})).output)")
