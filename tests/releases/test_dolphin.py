"""A file that a release converted for DolphinScheduler submits the same workflows today."""

import ast
import json
import shutil
from pathlib import Path

from tests.releases.checkout import TODAY

SOURCE = Path(__file__).with_name("programs") / "airflow_dag.txt"

NOTEBOOK = """
from company import NotebookOperator

NotebookOperator(task_id="a", notebook="b", kernel="c")
"""
RULE = """
name: Notebook
description: Runs a notebook.
migration:
  module:
    - {action: replace, src: company.NotebookOperator, dest: pydolphinscheduler.tasks.shell.Shell}
    - {action: add, module: shlex.quote}
    - {action: remove, module: company.Kernel}
  parameter:
    - {action: replace, src: task_id, dest: name}
    - {action: replace, src: notebook, dest: command}
    - {action: remove, arg: kernel}
    - {action: add, arg: worker_group, default: {type: str, value: big}}
"""


def submitted(checkout):
    return json.loads(checkout.program("submit_workflows", "report_dolphin.py", HOME=str(Path.cwd())))


def test_a_converted_file_submits_what_it_did(release, check_out):
    shutil.copy(SOURCE, "report.py")
    release.fanout("migrate", "report.py", status=1)
    before = submitted(release)
    assert {name: len(sent["tasks"]) for name, sent in before.items()} == {"flow": 2, "report": 8}
    if release == check_out("e69d48c"):  # later releases convert that task
        assert before["report"]["placeholders"] == ["docker"]
    assert submitted(TODAY) == before


def test_migrate_gives_its_fields_and_exit_status(surface):
    shutil.copy(SOURCE, "report.py")
    [file] = TODAY.fanout("migrate", "report.py", "-o", "out", "--airflow-version", 2, status=1)["files"]
    assert set(file) >= set(surface["fields"]["migrated_file"])
    assert set(file["findings"][0]) >= set(surface["fields"]["finding"])
    assert (file["state"], Path(file["output"]).resolve()) == ("partial", Path("out/report.py").resolve())


def test_a_custom_rule_applies():
    Path("rule.yaml").write_text(RULE)
    Path("dags").mkdir()
    for name in ("nightly", "old"):
        Path(f"dags/{name}.py").write_text(NOTEBOOK)
    chosen = ["-I", "*.py", "-E", "old.py"]
    [file] = TODAY.fanout("migrate", "dags", "-i", "-r", "rule.yaml", "-R", "-m", 1, *chosen)["files"]
    assert file["state"] == "converted"
    converted = ast.unparse(ast.parse(Path("dags/nightly.py").read_text()))
    assert "Shell(name='a', command='b', worker_group='big')" in converted
