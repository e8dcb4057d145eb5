"""The command and a plain script, as a new user meets them."""

import json
import os
import pty
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from devstack.process import free_port
from tests.sites import FANOUT, numbers_file


def fanout(*arguments, **env):
    return subprocess.run(
        [*FANOUT, *map(str, arguments)], capture_output=True, text=True, env=os.environ | env
    )


def python(code):
    Path("script.py").write_text(code)
    return subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run missing.csv --table t", "missing.csv"),
        ("run numbers.csv --table t --chunk-size 0", "chunk_size"),
        ("run numbers.csv --table t --chunk-size ten", "--chunk-size"),
        ("run numbers.csv --table t --backend spark", "no backend 'spark'"),
        ("run numbers.csv --table t --no-wait", "--no-wait"),
        ("run numbers.csv --table Bridge_Imports", "bridge_"),
        ("run numbers.csv", "a table or a handler"),
        ("run numbers.csv --handler nowhere:f", "No module named 'nowhere'"),
        ("run numbers.csv --table t --max-rejects some", "max_rejects"),
        ("run numbers.csv --table t --database-url postgresql://u:s3cret@127.0.0.1:{port}/d", "the database"),
        ("run numbers.csv --table t --database-url mariadb://u:s3cret@127.0.0.1:{port}/d", "the database"),
        ("run numbers.csv --table t --database-url sqlite:////no/such/folder/x.db", "unable to open"),
        (
            "run numbers.csv --table t --backend celery --broker-url redis://:s3cret@127.0.0.1:{port}",
            "the broker",
        ),
        (
            "run numbers.csv --table t --backend celery --broker-url amqp://u:s3cret@127.0.0.1:{port}",
            "the broker",
        ),
        ("worker --broker-url redis://:s3cret@127.0.0.1:{port}", "the broker"),
        ("worker --broker-url redis://:s3cret/x@127.0.0.1:{port}", "%2F"),
        ("status --database-url postgresql://u:x@127.0.0.1:{port}/s3cret@127.0.0.1/d", "%40"),
        ("status --database-url sqlite://data/my.sqlite", "three slashes"),
        ("status --database-url mariadb://u@127.0.0.1:{port}", "name a database"),
        ("status --database-url mariadb://u@127.0.0.1:{port}/d?sslmode=require", "sslmode"),
        ("status nothing", "no import 'nothing'"),
    ],
)
def test_a_refusal_is_one_line_and_one_json_value(arguments, cause):
    numbers_file(3)
    refused = fanout(*arguments.format(port=free_port()).split(), "--json")
    [line] = refused.stderr.splitlines()
    assert (refused.returncode, cause in line, "s3cret" in line) == (2, True, False), line
    assert f"fanout: {json.loads(refused.stdout)['error']}" == line


@pytest.mark.parametrize(
    "options",
    ["--database-url postgresql://u@127.0.0.1:{}/d", "--backend celery --broker-url redis://127.0.0.1:{}"],
)
def test_a_server_that_never_answers_is_given_up(options):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        refused = fanout(
            "run", numbers_file(3), "--table", "t", *options.format(silent.getsockname()[1]).split()
        )
    assert (refused.returncode, len(refused.stderr.splitlines())) == (2, 1)
    assert "timeout" in refused.stderr.lower()


@pytest.mark.parametrize(
    ("module", "options", "extra"),
    [
        ("celery", ["--backend", "celery"], "celery"),
        (
            "httpx",
            ["--backend", "airflow", "--airflow-url", "http://127.0.0.1:1", "--airflow-token", "t"],
            "airflow",
        ),
        ("psycopg", ["--database-url", "postgresql://127.0.0.1:1/d"], "postgres"),
    ],
)
def test_a_missing_extra_is_named(module, options, extra):
    arguments = ["run", str(numbers_file(3)), "--table", "t", *options]
    ended = python(
        f"import sys; sys.modules[{module!r}] = None\nfrom bridge.cli.main import main\nmain({arguments})"
    )
    assert ended.stderr.endswith(f'in a clone of fanout-bridge, run pip install ".[{extra}]"\n')


def test_a_failed_import_exits_1_and_status_says_where_and_why():
    Path("noisy.py").write_text("def handle(rows):\n    print('noise')\n    return 1 / int(rows[0]['n'])\n")
    ended = fanout(
        "run", numbers_file(4), "--chunk-size", 2, "--retries", 0, "--json", BRIDGE_HANDLER="noisy:handle"
    )
    report = json.loads(ended.stdout)
    assert (ended.returncode, report["state"], report["chunks_failed"]) == (1, "failed", 1)
    status = fanout("status", report["id"]).stdout
    assert ["chunk", "0", "failed", "2", "1"] in [line.split()[:5] for line in status.splitlines()]
    assert 'noisy.py", line 3' in status


def test_a_closed_pipe_does_not_turn_a_failure_into_a_success():
    Path("in.csv").write_text("k,n\na,1\nb,2,3\nc,4\n")
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run([*FANOUT, "run", "in.csv", "--table", "t"], stdout=writer)
    os.close(writer)
    assert ended.returncode == 141


def test_rejects_are_written_mended_and_imported():
    Path("in.csv").write_text("k,n\na,1\n=b,2,3\nc,4\n")
    report = json.loads(fanout("run", "in.csv", "--table", "t", "--max-rejects", 1, "--json").stdout)
    assert "line 3" in fanout("rejects", report["id"]).stdout
    assert [reject["text"] for reject in json.loads(fanout("rejects", report["id"], "--json").stdout)] == [
        "=b,2,3"
    ]
    fanout("rejects", report["id"], "--output", "bad.csv")
    written = Path("bad.csv").read_text()
    assert ',"\'=b","2","3"' in written
    Path("bad.csv").write_text(written.replace('"2","3"', '"2"'))
    assert json.loads(fanout("preview", "bad.csv", "--json").stdout)["first_rows"] == [{"k": "=b", "n": "2"}]


def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere():
    Path("slow.py").write_text("import time\ndef handle(rows):\n    time.sleep(0.2)\n")
    command = [
        "run",
        numbers_file(12),
        "--handler",
        "slow:handle",
        "--chunk-size",
        1,
        "--workers",
        1,
        "--force",
    ]
    lines = fanout(*command).stderr
    assert "of 12 rows" in lines
    assert "\r" not in lines
    screen, terminal = pty.openpty()
    subprocess.run(
        [*FANOUT, *map(str, command)],
        stderr=terminal,
        env=os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"},
        check=True,
    )
    drawn = os.read(screen, 100_000).decode()
    os.close(screen), os.close(terminal)
    assert " rows/s]" in drawn
    assert "\r" in drawn


def test_a_script_with_its_own_function_needs_no_guard_and_no_wait():
    ended = python(
        "import bridge\nprint('once')\n"
        "def handle(rows):\n    open(f'{rows[0]}.done', 'w').close()\n"
        "bridge.schedule_tasks(range(40), 2, handler=handle)\n"
    )
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "once\n", "")
    assert len(list(Path().glob("*.done"))) == 20


def test_help_and_import_load_no_heavy_library():
    ended = python(
        "import sys, bridge.cli.main\nbridge.cli.main.build_parser().format_help()\n"
        "print({'pyarrow', 'sqlalchemy', 'celery', 'airflow', 'fsspec'} & set(sys.modules))\n"
        "bridge.schedule_tasks([], table='t').wait()\nprint({'celery', 'airflow'} & set(sys.modules))"
    )
    assert ended.stdout == "set()\nset()\n"


def test_a_backend_can_be_added_through_an_entry_point():
    Path("inline-1.dist-info").mkdir()
    Path("inline-1.dist-info/METADATA").write_text("Name: inline\nVersion: 1\n")
    Path("inline-1.dist-info/entry_points.txt").write_text("[bridge.backends]\ninline = inline:Inline\n")
    Path("inline.py").write_text(
        "from bridge.backends import Backend\nfrom bridge.worker.runner import Runner\n"
        "class Inline(Backend):\n    name = 'inline'\n"
        "    def check(self): pass\n"
        "    def find_lost(self, overdue, overtaken): return overdue\n"
        "    def send(self, tickets):\n        for t in tickets: Runner(self.settings, self).run(t)\n"
    )
    ended = fanout(
        "run", numbers_file(30), "--table", "t", "--chunk-size", 2, "--backend", "inline", "--json"
    )
    assert (json.loads(ended.stdout)["backend"], json.loads(ended.stdout)["rows_done"]) == ("inline", 30)
