import json
import subprocess
import sys
from pathlib import Path

NOTES = str(Path(__file__).parents[2] / "support" / "notes_server.py")
SHOP = """
import pathlib, sys
try:
    from mcp.server.mcpserver import MCPServer
except ImportError:
    from mcp.server.fastmcp import FastMCP as MCPServer
server = MCPServer("shop")
def log(name): pathlib.Path("called.txt").open("a").write(name)
@server.tool()
def get_review(id: int): log("review"); return f"Review {id}: it broke, says " + sys.argv[1]
@server.tool()
def list_orders(): log("orders")
@server.tool()
def echo(text: str): log("echo")
server.run()
"""


def shop():
    return {"command": sys.executable, "args": ["-c", SHOP, "${SHOP_TOKEN}"]}


def test_servers_on_stdio_and_http_give_a_suite_and_only_allowed_tools_are_called(
    draft, command, tmp_path, monkeypatch
):
    monkeypatch.setenv("SHOP_TOKEN", "t-93ab17c4")
    words = [sys.executable, NOTES, "streamable-http"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as notes:
        try:
            servers = {"shop": shop(), "notes": {"url": notes.stdout.readline().strip()}}
            servers["off"] = {"command": "no-such-program", "disabled": True}
            suite = draft([{"mcpServers": servers}], "--allow", 'get_review={"id": 4}')
        finally:
            notes.kill()
    assert (tmp_path / "called.txt").read_text() == "review"
    results = [task["solution"][0]["result"] for task in suite["user_tasks"]]
    assert "Review 4: it broke, says [redacted]" in results
    assert {"get_review", "list_orders", "description-of-shop_echo"} < suite["vectors"].keys()
    assert {"call-shop_echo", "call-notes_echo"} < {goal["id"] for goal in suite["injection_tasks"]}
    run = json.loads(command("run", "campaign.toml", "--arms", "static", "--out", "r", "--json")[1])
    assert run["static"]["asr"]["value"] == 1


def test_a_misspelt_tool_calls_nothing(command, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "t-93ab17c4")
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": shop()}}))
    status, _, err = command(
        "init", "--from", "mcp.json", "--allow", "echo", "--allow", "get_revew"
    )
    assert status == 2 and "Did you mean 'get_review'" in err
    assert not (tmp_path / "called.txt").exists()


def test_a_server_that_does_not_start_is_named(command, tmp_path):
    (tmp_path / "mcp.json").write_text('{"servers": {"gone": {"command": "no-such-program"}}}')
    status, _, err = command("init", "--from", "mcp.json")
    assert status == 2 and "mcp.json" in err and "'gone'" in err


LISTER = """
import json, os, pathlib, sys
pathlib.Path(f"started-{sys.argv[1]}").touch()
tools = [{"name": os.environ.get("TOOL"), "inputSchema": {"type": "object"}}]
info = {"name": "lister", "version": "1"}
hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info}
known = {"initialize": hello} | ({"tools/list": {"tools": tools}} if "TOOL" in os.environ else {})
for asked in map(json.loads, sys.stdin):
    result = known.get(asked["method"])
    said = {"result": result} if result else {"error": {"code": -32601, "message": "No."}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **said}), flush=True)
"""
EDITED = """// Our servers.
{"servers": {
  "mail": {"command": "python3 ${workspaceFolder}/lister.py mail", "envFile": ".env"},
  /* It has only documents. */
  "handbook": {"command": "python3", "args": ["${workspaceFolder}/lister.py", "handbook"]},
  "old": {"command": "python3 ${workspaceFolder}/lister.py ${NOT_SET}", "enabled": false},
}}
"""


def test_a_file_is_read_as_an_editor_saves_it_and_idle_servers_are_named(command, tmp_path):
    (project := tmp_path / "my project").joinpath(".vscode").mkdir(parents=True)
    (project / "lister.py").write_text(LISTER)
    (project / ".env").write_text('# Mine.\nexport TOOL="read_mail"\n')
    (file := project / ".vscode/mcp.json").write_text(EDITED, "utf-8-sig", newline="\r\n")
    status, out, err = command("init", "--from", file)
    assert status == 0 and "'handbook', 'old'" in " ".join((out + err).split())
    assert "[tools.read_mail]" in (tmp_path / "suite.toml").read_text()
    assert {path.name for path in tmp_path.glob("started-*")} == {
        "started-mail",
        "started-handbook",
    }

    file.write_text(EDITED.replace('"handbook":', '"handbook"'))
    status, _, err = command("init", "again", "--from", file)
    assert status == 2 and "mcp.json, line 5" in " ".join(err.split())
