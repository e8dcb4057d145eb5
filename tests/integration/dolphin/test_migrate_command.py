"""`fanout migrate` as it is typed."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from bridge.dolphin import files
from tests.dolphin import built_in_rules, submit

GOOD = """\
from pathlib import Path
from airflow.sdk import DAG
from airflow.operators.bash import BashOperator

open("the input was run", "w").close() if __name__ != "__main__" else None
with DAG(Path(__file__).stem):
    BashOperator(task_id="t", bash_command="echo é")
"""
PARTIAL = GOOD.replace("echo é", "echo {{ run_id }}")


def fanout(*arguments, stdin=""):
    command = [sys.executable, "-m", "bridge.cli", "migrate", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True)


def tree(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


@pytest.fixture
def dags():
    Path("dags/more").mkdir(parents=True)
    for name, text in {
        "bad": "x = 1\ndef (",
        "good": GOOD,
        "helper": "x = 1\n",
        "more/partial": PARTIAL,
    }.items():
        Path(f"dags/{name}.py").write_text(text)
    return tree("dags")


def test_a_folder_is_reported_file_by_file(dags):
    done = fanout("dags", "--json", "--output", "out", "-m", "2")
    report = {
        one["path"]: (one["state"], [f["line"] for f in one["findings"]])
        for one in json.loads(done.stdout)["files"]
    }
    assert report == {
        "dags/bad.py": ("error", [2]),
        "dags/good.py": ("converted", []),
        "dags/helper.py": ("skipped", []),
        "dags/more/partial.py": ("partial", [7]),
    }
    assert done.returncode == 1
    assert (tree("out").keys(), tree("dags")) == ({"good.py", "more/partial.py"}, dags)
    assert not Path("the input was run").exists()


def test_results_go_beside_their_inputs_once(dags):
    for _ in range(2):
        done = fanout("dags", "-E", "more", "-E", "bad.py")
        assert (done.returncode, tree("dags").keys() - dags.keys()) == (0, {"good_dolphin.py"})
        assert done.stdout.endswith("1 converted, 0 partial, 1 skipped, 0 error\n")
    assert list(submit("dags/good_dolphin.py")) == ["good"]


def test_in_place_twice_changes_nothing_more(dags):
    Path("dags/good.py").chmod(0o750)
    assert fanout("dags", "-i", "-I", "g*.py", "-I", "p*.py").returncode == 1
    first = tree("dags")
    assert {name for name in first if first[name] != dags[name]} == {"good.py", "more/partial.py"}
    assert Path("dags/good.py").stat().st_mode & 0o777 == 0o750
    assert "dags/more/partial.py: partial" in fanout("dags", "-i").stdout
    assert tree("dags") == first


def test_one_result_does_not_replace_another(dags):
    Path("good.py").write_text(PARTIAL)
    done = fanout("dags/good.py", "good.py", "-o", "out")
    assert "good.py:1: out/good.py is taken by the result of dags/good.py" in done.stdout
    assert "echo é" in Path("out/good.py").read_text()


def test_standard_input_a_diff_and_the_rules(dags):
    piped = fanout("-", stdin=GOOD)
    assert (piped.returncode, piped.stdout.splitlines()[-1]) == (0, "    submit()")
    assert '\n+    Shell(name="t", command="echo é")\n' in fanout("dags/good.py", "--diff").stdout
    assert tree("dags") == dags
    assert "\nSparkSqlOperator " in fanout("--list-rules").stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere"], "does not exist"),
        (["dags", "--check", "--diff"], "takes no --diff"),
        (["dags", "--helpers", "nowhere"], "takes a folder"),
        (["dags", "-R"], "needs --custom-rules"),
        (["dags", "-o", "dags"], "would replace the input"),
    ],
)
def test_a_refused_call_writes_nothing(dags, arguments, words):
    done = fanout(*arguments, "--json")
    assert (done.returncode, tree("dags")) == (2, dags)
    assert words in json.loads(done.stdout)["error"]


@pytest.mark.parametrize(
    ("first", "encoding", "newline"),
    [("", "utf-8-sig", "\n"), ("", "utf-8", "\r\n"), ("# coding: cp1252\n", "cp1252", "\r\n")],
)
def test_a_file_keeps_its_encoding_and_line_ends(first, encoding, newline):
    def converted(data):
        return files.convert_bytes("dag.py", data, built_in_rules(), None).content

    expected = first + converted(GOOD.encode()).decode()
    saved = converted((first + GOOD).replace("\n", newline).encode(encoding))
    assert saved == expected.replace("\n", newline).encode(encoding)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (GOOD.encode("cp1252"), "not UTF-8"),
        (GOOD.encode("utf-16"), "not UTF-8"),
        (b"#" * 1_000_001, "larger"),
    ],
    ids=["cp1252", "utf-16", "large"],
)
def test_an_unreadable_file_names_the_cause(data, words):
    result = files.convert_bytes("dag.py", data, built_in_rules(), None)
    assert result.state == "error"
    assert words in result.findings[0].message


def test_help_loads_no_part_of_the_converter():
    script = "import sys, bridge.cli.parser as p; p.build_parser(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"libcst", "yaml", "bridge.dolphin"}.intersection(loaded)
