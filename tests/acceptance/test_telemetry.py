"""The real SDKs of OpenTelemetry and Sentry, in processes of their own, since both keep global state."""

import json
import sys
from pathlib import Path

ERROR = "https://me:***@api refused"


def seen(by):
    lines = [json.loads(line) for line in Path("seen").read_text().splitlines()]
    return [line for line in lines if line["by"] == by]


def spans(name):
    return [span for span in seen("span") if span["name"] == name]


def test_an_import_is_one_trace_and_a_rejected_row_reaches_sentry(local):
    script = """
import bridge
from tests import observed
bridge.schedule_tasks(range(4), 2, each_row=observed.send, retries=0, max_rejects=1).wait()
"""
    caller = local.spawn(sys.executable, "-c", script)
    assert caller.wait(90) == 0, caller.output()
    [whole], attempts = spans("bridge.import"), spans("bridge.attempt")
    assert {span["context"]["trace_id"] for span in seen("span")} == {whole["context"]["trace_id"]}
    assert [span["parent_id"] for span in attempts] == [whole["context"]["span_id"]] * 2
    assert {span["parent_id"] for span in spans("call")} == {span["context"]["span_id"] for span in attempts}
    [event] = seen("sentry")
    about = {"import_id": whole["attributes"]["bridge.import_id"], "chunk": 0, "line": 2}
    assert (event["error"], event["tags"]) == (ERROR, {f"bridge.{key}": about[key] for key in about})


def test_each_failed_attempt_on_celery_reaches_all_three(celery):
    worker = celery.start_worker(1)
    Path("numbers.jsonl").write_text("0\n1\n")
    flags = "--handler", "tests.observed:send_all", "--chunk-size", 1, "--retries", 1, "--json"
    import_id = celery.fanout("run", "numbers.jsonl", *flags, expect=1)["id"]
    worker.stop()
    failed = [{"import_id": import_id, "chunk": 1, "attempt": attempt} for attempt in (1, 2)]
    tags = [{f"bridge.{key}": value for key, value in about.items()} for about in failed]
    assert [(each["task"], each["error"], each["about"]) for each in seen("celery")] == [
        ("bridge.run_ticket", "OSError", about) for about in failed
    ]
    assert [(event["error"], event["tags"]) for event in seen("sentry")] == [(ERROR, each) for each in tags]
    attempts = spans("bridge.attempt")
    assert [span["attributes"] for span in attempts if span["status"]["status_code"] == "ERROR"] == tags
    assert (len(attempts), len({span["context"]["trace_id"] for span in seen("span")})) == (3, 1)
    assert "me:hunter2" not in Path("seen").read_text()
