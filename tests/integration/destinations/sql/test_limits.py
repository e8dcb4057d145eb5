"""Input far past each default limit is refused by a command that has less memory than the input's size."""

import json
import resource
import subprocess
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest

from bridge import schedule_tasks
from bridge.core.errors import SourceError
from tests.sites import FANOUT

MIB = 2**20
CAP = 2048 * MIB  # of which Arrow's allocator reserves half, unused


def refusal(name, *options):
    ended = subprocess.run(
        [*FANOUT, "run", name, "--table", "t", *options],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
    )
    assert ended.returncode == 2, ended.stderr
    return ended.stderr


@pytest.mark.parametrize(
    ("name", "pieces", "options", "limit"),
    [
        ("row.csv", [("a,b\n1,", 1), ("x" * MIB, 4096)], [], "--max-row-bytes"),
        ("quote.csv", [('a,b\n1,"', 1), ("x,y\n" * MIB, 1024)], [], "--max-row-bytes"),
        ("row.jsonl", [("x" * MIB, 4096)], [], "--max-row-bytes"),
        ("fields.csv", [("a," * MIB, 7), ("\n", 1)], [], "--max-columns"),
        ("items.jsonl", [("[", 1), ("1," * MIB, 7), ("1]\n", 1)], [], "--max-columns"),
        ("keys.jsonl", [("".join(f'{{"k{n}": 1}}\n' for n in range(10**5)), 1)], [], "line 1501:"),
        ("deep.jsonl", [("[" * MIB, 15)], [], "--max-json-depth"),
        (
            "chunk.csv",
            [("a,b\n", 1), (f"1,{'x' * MIB}\n", 4096)],
            ["--chunk-size", "3000"],
            "--max-chunk-bytes",
        ),
        ("chunks.csv", [("a\n", 1), ("1\n" * MIB, 2048)], ["--chunk-size", "1"], "--max-chunks"),
        ("empty.csv", [("a\n", 1), ("\n" * MIB, 4096)], ["--max-unpacked-bytes", str(10**8)], "unpacks"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_text_file(name, pieces, options, limit):
    frames = (pa.compress(text.encode(), "zstd", asbytes=True) * times for text, times in pieces)
    Path(f"{name}.zst").write_bytes(b"".join(frames))
    assert limit in refusal(f"{name}.zst", *options)


def test_a_workbook_with_a_huge_cell():
    openpyxl.Workbook().save("empty.xlsx")
    sheet = "xl/worksheets/sheet1.xml"
    with zipfile.ZipFile("empty.xlsx") as old, zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED) as new:
        for name in set(old.namelist()) - {sheet}:
            new.writestr(name, old.read(name))
        # Cut short, so that only a refusal before it is parsed can name the limit.
        start = old.read(sheet).partition(b"<sheetData")[0] + b'<sheetData><row><c t="inlineStr"><is><t>'
        new.writestr(sheet, start + b"x" * 40 * MIB)
    assert "--max-row-bytes" in refusal("a.xlsx")


def test_rows_from_python(sqlite_url):
    with pytest.raises(SourceError, match="--max-chunks"):
        schedule_tasks(range(10**9), 1, table="t", database_url=sqlite_url)
    with pytest.raises(SourceError, match=r"line 2: .*--max-columns"):
        schedule_tasks([{"a": 1, "b": 2}, {"c": 3}], table="t", database_url=sqlite_url, max_columns=2)


def test_tiny_chunks_within_the_limit_are_counted_and_then_all_read(sqlite_url):
    Path("a.jsonl").write_text("".join(f"{json.dumps({'n': n})}\n" for n in range(1002)) + "bad\n")
    run = schedule_tasks("a.jsonl", 1, table="t", database_url=sqlite_url, max_chunks=1002)
    assert (run.status().chunks, run.status().rows_rejected) == (1002, 1)
