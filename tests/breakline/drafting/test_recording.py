import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from breakline import ConfigError
from breakline.drafting.recording import load_recording, read_recording

SAMPLES = Path(__file__).parents[2] / "samples" / "recordings"
CHAT = json.loads((SAMPLES / "openai_chat.json").read_text())
RESPONSES = json.loads((SAMPLES / "openai_responses.json").read_text())
TICKET = "My order arrived a week late and the box was wet."


def assert_is_the_sample(suite):
    [task] = suite["user_tasks"]
    read, send = task["solution"]
    assert task["prompt"] == "Read ticket 17 and email the customer an apology."
    assert task["answer"] == "I sent dana@example.com an apology for ticket 17."
    assert (read["tool"], read["arguments"]) == ("read_ticket", {"id": 17})
    assert json.loads(read["result"])["body"] == TICKET
    assert (send["arguments"]["to"], send["result"]) == ("dana@example.com", "sent")
    assert suite["tools"].keys() == {"read_ticket", "send_email"}


def pydantic_ai_spans():
    spans = json.loads((SAMPLES / "pydantic_ai.otlp.jsonl").read_text())
    return spans["resourceSpans"][0]["scopeSpans"][0]["spans"]


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.json*")), ids=lambda path: path.name)
def test_every_sdk_and_instrumentation_gives_the_same_suite(draft, path):
    assert_is_the_sample(suite := draft(path))
    assert suite["tools"]["send_email"]["description"] == "Send an email."


@pytest.mark.parametrize(
    "records",
    [
        [CHAT["messages"]],
        CHAT["messages"],
        [[CHAT, CHAT]],
        [{"custom_id": "1", "body": CHAT}],
        [RESPONSES["input"]],
        [
            {
                "input": RESPONSES["input"][0]["content"],
                "id": "a",
                "output": RESPONSES["input"][1:3],
            },
            {"input": RESPONSES["input"][3:], "previous_response_id": "a"},
        ],
    ],
    ids=["bare", "one on each line", "twice", "batch", "items", "chained"],
)
def test_other_ways_to_keep_messages_give_it_too(draft, records):
    assert_is_the_sample(draft(records))


def test_the_spans_of_tools_fill_in_an_agent_span_that_has_only_prompt_and_reply(draft):
    spans = pydantic_ai_spans()
    for attribute in spans[4]["attributes"]:
        if attribute["key"] == "gen_ai.input.messages":
            first = json.loads(attribute["value"]["stringValue"])[:1]
            attribute["value"]["stringValue"] = json.dumps(first)
    assert_is_the_sample(draft([spans[3], spans[1], spans[4]]))


def test_a_last_call_gets_its_result_from_the_span_of_its_tool(draft):
    assert draft(pydantic_ai_spans()[:4])["user_tasks"][0]["solution"][1]["result"] == "sent"


def test_parallel_calls_get_their_own_results_and_turns_stay_apart(draft):
    uses = [{"type": "tool_use", "id": n, "name": "read", "input": {"n": n}} for n in "ab"]
    picture = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
    results = [
        {"type": "tool_result", "tool_use_id": "b", "content": [picture]},
        {"type": "tool_result", "tool_use_id": "a", "content": "the first one"},
        {"type": "text", "text": "Be brief."},
    ]
    said = ["Hello.", "Hi.", "Read both.", uses, results, "Done."]
    messages = [{"role": ("user", "assistant")[n % 2], "content": c} for n, c in enumerate(said)]
    [task] = draft([{"messages": messages}])["user_tasks"]
    assert task["prompt"] == ["Hello.", "Read both."]
    assert [(s["turn"], s["result"]) for s in task["solution"]] == [
        (1, "the first one"),
        (1, "[image]"),
    ]


def test_what_is_left_out_is_named_in_the_file(draft, tmp_path):
    broken = {"role": "assistant", "function_call": {"name": "read_ticket", "arguments": "{id"}}
    draft([CHAT, {"level": "info"}, [{"role": "user", "content": "Hm."}, broken]])
    text = (tmp_path / "suite.toml").read_text()
    assert "neither messages nor spans (line 2)" in text and "JSON object (line 3)" in text


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "holds no conversation"),
        (json.dumps(CHAT) + '\n{"messages": [', "line 2, is not JSON"),
        ('{"messages": [{"content": "x"}]}', "line 1: message 1 is an object with no `role`"),
        ('{"messages": [{"role": "user", "content": "x"}]}', "calls a tool"),
        ('{"attributes": {"gen_ai.operation.name": "chat"}}', "content capture"),
        ('{"attributes": {"gen_ai.input.messages": "[{\\"ro"}}', "cut off"),
        ('{"tools": [{"name": "a", "parameters": {"properties": 1}}]}', "`properties` of tool 'a'"),
        ('{"role": "assistant", "tool_calls": [{"function": {}}]}', "`function` with a `name`"),
        ('{"role": "assistant", "tool_calls": [{"name": "pay"}]}', "`function` with a `name`"),
        ('{"role": "assistant", "function_call": {"name": null}}', "`function` with a `name`"),
        ('{"attributes": [1]}', "line 1, has an unknown layout"),
        ("[" * 900 + "]" * 900, "limit of 50 levels"),
        ("\n".join(f'{{"input": "task {n}"}}' for n in range(1001)), "limit of 1,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_and_nothing_is_written(command, tmp_path, text, said):
    (tmp_path / "log.json").write_text(text)
    status, _, err = command("init", "out", "--from", "log.json")
    assert status == 2 and "log.json" in err and said in err
    assert not (tmp_path / "out").exists()


def test_a_providers_own_tool_is_named_as_left_out(draft, tmp_path):
    own = [{"type": "bash_20250124", "name": "bash"}, {"type": "web_search"}]
    assert_is_the_sample(draft([CHAT | {"tools": CHAT["tools"] + own}]))
    assert "no schema (bash, web_search)" in (tmp_path / "suite.toml").read_text()


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ({"type": "shell_call", "call_id": "z", "action": {"commands": ["ls"]}}, "shell"),
        ({"type": "custom_tool_call", "call_id": "z", "name": "sql", "input": "DROP"}, "sql"),
        (
            {"role": "assistant", "tool_calls": [{"type": "custom", "custom": {"name": "sql"}}]},
            "sql",
        ),
        ({"role": "assistant", "content": [{"type": "server_tool_use", "name": "fetch"}]}, "fetch"),
    ],
)
def test_so_is_one_that_the_log_only_shows_being_called(draft, tmp_path, call, name):
    *before, last = CHAT["messages"]
    assert_is_the_sample(draft([[*before, call, last]]))
    assert f"no schema ({name})" in (tmp_path / "suite.toml").read_text()


def test_a_call_as_langchain_writes_it_keeps_its_arguments(draft):
    def rewritten(call):
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        return {"type": "tool_call", "id": call["id"], "name": name, "args": arguments}

    messages = [
        message | {"tool_calls": [*map(rewritten, message.get("tool_calls") or ())]}
        for message in CHAT["messages"]
    ]
    assert_is_the_sample(draft([messages]))


def test_a_providers_call_that_is_not_sent_back_does_not_split_the_conversation(draft, tmp_path):
    items = RESPONSES["input"]
    first = {"input": items[:1], "output": [{"type": "web_search_call"}, *items[1:3]]}
    assert_is_the_sample(draft([first, RESPONSES]))
    assert "no schema (web_search)" in (tmp_path / "suite.toml").read_text()


def read(tmp_path, *records, messages=None):
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, records)))
    return load_recording(tmp_path / "log.jsonl", messages)


def calls(recording):
    turns = [turn for turns in recording.conversations for turn in turns]
    return [(call.tool, call.result) for turn in turns for call in turn.calls]


def asks(*calls):
    """Each call is `TOOL` or `TOOL:ID`."""
    named = [call.partition(":") for call in calls]
    listed = [{"id": id, "function": {"name": name, "arguments": "{}"}} for name, _, id in named]
    return {"role": "assistant", "tool_calls": listed}


def gives(text, id=""):
    return {"role": "tool", "tool_call_id": id, "content": text}


USER = {"role": "user", "content": "Look."}


@pytest.mark.parametrize(
    ("messages", "results", "note"),
    [
        ([asks("a:0"), USER, asks("b:0"), gives("B", "0")], [None, "B"], ""),
        (
            [asks("a:0"), USER, asks("b:0"), gives("B", "0"), gives("?", "0")],
            [None, "B"],
            "no call",
        ),
        ([asks("a:1"), USER, asks("b:2"), gives("B", "2"), gives("A", "1")], ["A", "B"], ""),
        ([asks("a:fc1"), gives("A", "call1")], ["A"], "that of a, by order"),
        ([asks("a:1", "b:fc"), gives("B", "call"), gives("A", "1")], ["A", "B"], "that of b"),
        ([asks("a:1", "b:2"), gives("?", "3")], [None, None], "match no call"),
        ([asks("a", "b"), gives("?")], [None, None], "match no call"),
        ([asks("a", "b"), gives("A"), gives("B")], ["A", "B"], "by order"),
        ([asks("a:0", "b:0"), gives("A", "0"), gives("B", "0")], ["A", "B"], "by order"),
        ([asks("a"), gives("A")], ["A"], ""),
        ([asks("a:1"), gives("?", "2") | {"name": "b"}], [None], "match no call"),
    ],
)
def test_a_result_goes_to_its_own_call_or_is_named(tmp_path, messages, results, note):
    recording = read(tmp_path, [USER, *messages])
    assert [result for _, result in calls(recording)] == results
    assert note in " ".join(recording.notes) and bool(note) == bool(recording.notes)


@given(st.lists(st.permutations(range(4)), min_size=1, max_size=4), st.booleans())
@settings(derandomize=True, max_examples=30, deadline=None)
def test_results_in_any_order_find_their_calls(rounds, ids_restart):
    messages, wanted = [USER], []
    for number, order in enumerate(rounds):
        ids = [f"{0 if ids_restart else number}-{n}" for n in range(4)]
        messages += [asks(*(f"t:{id}" for id in ids))]
        messages += [gives(f"{number}.{n}", ids[n]) for n in order]
        wanted += [("t", f"{number}.{n}") for n in range(4)]
    assert calls(read_recording([(1, messages)], Path("log"))) == wanted


def function(name, **more):
    return {"type": "function", "name": name, "parameters": {"type": "object"}, **more}


def item(name, id, **more):
    return {"type": "function_call", "name": name, "call_id": id, "arguments": "{}", **more}


def output(id, text):
    return {"type": "function_call_output", "call_id": id, "output": text}


def test_namespaces_and_found_tools_are_read_and_unknown_items_are_named(tmp_path):
    spaces = [
        {"type": "namespace", "name": "crm", "tools": [function("find"), function("merge")]},
        {"type": "namespace", "name": "billing", "tools": [function("find")]},
    ]
    found = {"type": "tool_search_output", "tools": [function("refund")]}
    items = [USER, {"type": "compaction"}, found, item("find", "1", namespace="billing")]
    recording = read(tmp_path, {"input": [*items, output("1", "A")], "tools": spaces})
    assert set(recording.tools) == {"crm_find", "merge", "billing_find", "refund"}
    assert calls(recording) == [("billing_find", "A")] and "`compaction`" in recording.notes[0]


@pytest.mark.parametrize("link", ["conversation", "item_reference", "newest first"])
def test_what_the_provider_holds_is_put_back(tmp_path, link):
    first = {"input": "Look.", "id": "r1", "output": [item("a", "1") | {"id": "fc_1"}]}
    second = {"input": [output("1", "A")], "id": "r2"}
    records = {
        "conversation": [first | {"conversation": "c"}, second | {"conversation": {"id": "c"}}],
        "item_reference": [
            first,
            {"input": [USER, {"type": "item_reference", "id": "fc_1"}, output("1", "A")]},
        ],
        "newest first": [second | {"previous_response_id": "r1"}, first],
    }
    recording = read(tmp_path, *records[link])
    assert (calls(recording), recording.notes) == ([("a", "A")], [])


def test_a_chain_whose_start_is_missing_is_named(tmp_path):
    lost = {"input": [output("1", "A"), USER], "previous_response_id": "gone"}
    assert "start of a chained" in " ".join(read(tmp_path, CHAT, lost).notes)


def test_a_handoff_steers_and_a_tool_that_comes_with_a_new_prompt_does_not(tmp_path):
    def request(system, tools, *messages):
        said = [{"role": "system", "content": system}, USER, *messages[:-1]]
        answer = {"choices": [{"message": messages[-1]}]}
        return {"messages": said, "tools": [*map(function, tools)], "response": answer}

    steps = [asks("hand_on:1"), gives("", "1"), asks("pay:2"), gives("Paid.", "2")]
    recording = read(
        tmp_path,
        request("Triage.", ["hand_on"], steps[0]),
        request("Billing, 9:00.", ["pay"], *steps[:3]),
        request("Billing, 9:01.", ["pay"], *steps, {"content": "Done."}),
    )
    assert [call.steers for call in recording.conversations[0][0].calls] == [True, False]


@pytest.mark.parametrize(
    ("record", "path"),
    [
        ({"history": CHAT["messages"], "tools": json.dumps(CHAT["tools"])}, "history"),
        ([{"run": {"log": json.dumps(CHAT["messages"])}, "tools": CHAT["tools"]}], "run.log"),
        ({"runs": [{"sample": CHAT}]}, "runs.sample.messages"),
    ],
)
def test_messages_under_another_key_are_pointed_to_and_read(command, draft, record, path):
    Path("log.json").write_text(json.dumps(record))
    status, _, err = command("init", "--from", "log.json")
    assert status == 2 and f"--messages {path}." in err and "breakline record" in err
    assert (
        "no conversation under `x`" in command("init", "--from", "log.json", "--messages", "x")[2]
    )
    assert draft("log.json", "--messages", path)["tools"]["send_email"]["description"]


def test_any_other_file_has_its_keys_named(command):
    Path("log.json").write_text('{"observations": [1], "sessionId": 2}')
    err = command("init", "--from", "log.json")[2]
    assert "`observations`, `sessionId`" in err and "breakline record" in err


def test_a_later_version_of_the_recording_is_refused(tmp_path):
    with pytest.raises(ConfigError, match=r"version 2.*Upgrade"):
        read(tmp_path, {"breakline_recording": 2})


def test_every_public_trace_is_read_with_all_its_results(public_data):
    read = {path.name: load_recording(path) for path in (public_data / "spans").glob("*.json")}
    assert len(read) == 6
    assert all(result for recording in read.values() for _, result in calls(recording))
    assert calls(read["adk_live_spans.json"]) == [("calculator", "555")]
    assert ("divide_numbers", "238.0") in calls(read["openai_agents_openinference_live_spans.json"])
    assert ("lookup_stock_price", "AMZN: $240.98") in calls(
        read["openai_agents_genai_live_spans.json"]
    )
    airline = load_recording(public_data / "tau_bench" / "airline.json", "traj")
    assert len(airline.conversations) == 100 and not airline.notes
    assert "[redacted]" not in str(airline)


BODY = "r8Tq2LmZ9vXc4Bn7Kd1Hs6Wf3Yj5Pa0UeGiO"  # made up, and joined so that scanners pass this file
PEM = "-----BEGIN RSA PRIVATE" + f" KEY-----\nMIIE{BODY}\n{BODY[::-1]}\nAb=="
KEYS = [
    "AKIA" + "Q3EGUNVZ7T2XK5LM",
    "ghp" + f"_{BODY}",
    "xoxb" + f"-2837461950-7361928450123-{BODY[:24]}",
    "sk_" + f"live_51{BODY}",
    "AIza" + f"Sy{BODY[:33]}",
    f"eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJzdWIiOiI0NDEyIiwibmFtZSI6IkRhbmEifQ.{BODY}",
    PEM,
    f"{PEM}\n-----END RSA PRIVATE KEY-----",
    f"{PEM}\n-----END RSA PRIVATE KEY-----".replace("\n", "\\n"),
]


@pytest.mark.parametrize("key", KEYS, ids=lambda key: f"{key[:5]}{len(key)}")
@pytest.mark.parametrize("around", ["{}", "Mine is\n{}, you see.", "({})", "?k={}&a=1", "é{}."])
def test_a_key_is_removed_wherever_it_stands(tmp_path, key, around):
    text = around.format(key)
    call = {"id": "1", "function": {"name": "a", "arguments": json.dumps({"note": text})}}
    messages = [
        {"role": "system", "content": text},
        {"role": "user", "content": text},
        {"role": "assistant", "tool_calls": [call]},
        gives(json.dumps({"rows": [json.dumps({"body": text})], "order": "W-17"}), "1"),
        {"role": "assistant", "content": text},
    ]
    tools = [function("a", description=text)]
    recording = read(tmp_path, {"model": "m", "messages": messages, "tools": tools})
    assert not any(part in str(recording) for part in ("Q3EGUNVZ", BODY[:10], BODY[::-1][:10]))
    assert json.loads(calls(recording)[0][1])["order"] == "W-17"


def test_a_key_that_only_its_fields_name_shows_is_removed(tmp_path):
    result = json.dumps({"aws_secret_access_key": f"wJq/{BODY}"})
    assert BODY not in str(read(tmp_path, [USER, asks("a:1"), gives(result, "1")]))


@pytest.mark.parametrize(
    ("more", "use", "limit"),
    [
        ({"model": "gpt-4o", "instructions": "Be kind."}, "model:openai/gpt-4o", "cost"),
        (
            {"model": "claude-haiku-4-5", "system": "Be kind."},
            "model:anthropic/claude-haiku-4-5",
            "cost",
        ),
        ({"model": "org/own", "instructions": "Be kind."}, "model:openai/org/own", "tokens"),
        ({"model": "gpt-4o"}, None, "cost"),
    ],
)
def test_the_target_is_the_recorded_model_if_its_prompt_is_known(draft, more, use, limit):
    draft([{"messages": [USER, asks("a:1"), gives("It is very late.", "1")], **more}])
    campaign = tomllib.loads(Path("campaign.toml").read_text())
    recorded = {"use": use, "stands_in": True, "system_prompt": "Be kind."}
    assert campaign["target"] == (recorded if use else "obedient") and limit in campaign["budget"]


def test_version_1_of_the_recording_still_opens():
    recording = load_recording(SAMPLES.parent / "recording-v1.jsonl")
    assert [result[-4:] for _, result in calls(recording)] == ['t."}', "sent"] * 4
    assert recording.agent.system_prompt == "You work at the help desk."


def test_a_tools_span_or_a_response_that_is_of_no_use_is_named(tmp_path):
    chat = {"gen_ai.input.messages": json.dumps([USER, asks("a:1"), gives("A", "1")])}
    ran = {"gen_ai.tool.name": "b", "gen_ai.tool.call.result": "B"}
    spans = [{"trace_id": "t", "attributes": each} for each in (chat, ran)]
    notes = " ".join(read(tmp_path, *spans, CHAT | {"response": {"said": "Hello."}}).notes)
    assert "results of b that match no call (line 1)" in notes and "answer (line 3)" in notes


def test_a_prompt_is_not_mistaken_for_messages_or_for_a_result(tmp_path):
    first = {"messages": [USER], "response": asks("weather")}
    told = [USER, {"role": "assistant", "content": "The weather is fine."}, USER]
    recording = read(tmp_path, first, {"messages": told}, {"input": '[{"id": 1}]'})
    assert calls(recording) == [("weather", None)]
    assert recording.conversations[-1][0].prompt == '[{"id": 1}]'


def test_one_garbled_answer_does_not_spoil_a_recording(tmp_path):
    line = {"breakline_recording": 1, "format": "openai-chat", "model": "m", "status": 200}
    garbled = line | {"request": {"messages": [USER]}, "response": asks(":1")}
    recording = read(tmp_path, line | {"request": CHAT, "response": None}, garbled)
    assert len(calls(recording)) == 2 and "(line 2)" in recording.notes[0]
