"""Finding, fetching and unpacking a file."""

import bz2
import gzip
import hashlib
import io
import lzma
import os
import subprocess
import sys
import tarfile
import threading
import zipfile
from pathlib import Path

import fsspec
import pyarrow as pa
import pytest

from bridge.core.errors import SourceError, UsageError
from bridge.sources.opening import open_source
from bridge.sources.options import ReadOptions
from tests.unit.sources.reading import read, read_file, refusal, write

CONTENT = b"id,name\n" + b"".join(b"%d,name %d\n" % (number, number * 7919) for number in range(3000))
DIGEST = hashlib.blake2b(CONTENT, digest_size=32).hexdigest()


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def tarred(members):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


PACKED = {
    "in.csv.gz": gzip.compress(CONTENT),
    "TWO.CSV.GZ": gzip.compress(CONTENT[:999]) + gzip.compress(CONTENT[999:]),
    "unmarked.csv": gzip.compress(CONTENT),
    "in.csv.zst": zstd(CONTENT),
    "two.csv.zst": zstd(CONTENT[:999]) + zstd(CONTENT[999:]),
    "in.csv.bz2": bz2.compress(CONTENT[:999]) + bz2.compress(CONTENT[999:]),
    "in.csv.xz": lzma.compress(CONTENT),
    "in.tgz": gzip.compress(tarred({"./d/in.csv": CONTENT})),
    "in.tar.xz": lzma.compress(tarred({"in.csv.gz": gzip.compress(CONTENT)})),
    "zipped.csv": zipped({"in.csv": CONTENT}),
    "in.zip": zipped({"d/": "", "d/in.csv": CONTENT, "__MACOSX/d/._in.csv": "x"}),
}


@pytest.mark.parametrize("name", PACKED)
def test_compression_changes_neither_rows_nor_digest(name):
    plain, result = read_file(CONTENT), read_file(PACKED[name], name)
    assert (result.rows, result.source.decisions) == (plain.rows, plain.source.decisions)
    assert result.source.digest == plain.source.digest == DIGEST
    assert (result.places, result.source.files) == (plain.places, [str(Path(name).absolute())])


@pytest.mark.parametrize("name", [name for name in PACKED if not name.endswith(".csv")])
@pytest.mark.parametrize("kept", [0, 1, 20, 2000, -1])
def test_a_truncated_archive_is_refused(name, kept):
    assert "cut short" in refusal(write(PACKED[name][:kept], name))


@pytest.mark.parametrize("name", PACKED)
def test_the_limit_after_decompression(name):
    assert "--max-unpacked-bytes" in refusal(write(PACKED[name], name), max_unpacked_bytes=len(CONTENT) - 1)


def test_an_endless_row_is_refused_without_reading_on():
    endless = gzip.compress(b"a,b\n1,") + gzip.compress(b"x" * 2**20) * 5000
    assert "line 2: this row's bytes" in refusal(write(endless, "in.csv.gz"), max_row_bytes=2**20)


def test_a_row_longer_than_a_block():
    result = read_file(CONTENT + b'1,"' + b"x\n" * 2**20 + b'"\n2,y\n')
    assert (len(result.rows[-2]["name"]), result.places[-1]) == (2**21, 3003 + 2**20)


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("missing.csv", None, {}, "no such file"),
        (".", None, {}, "folder"),
        ("memory://missing.csv", None, {}, "no such file"),
        ("nowhere://host/in.csv", None, {}, "nowhere"),
        ("in.dat", b"", {}, "--format"),
        ("in.ods", b"", {}, "save it as"),
        ("in.txt", b"", {"delimiter": ";"}, "does not apply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refused_on_opening(name, content, options, cause):
    if content is not None:
        write(content, name)
    with pytest.raises(SourceError, match=cause):
        open_source(name, ReadOptions(**options))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("in.csv", b"PAR1\x15\x04\x15", "this is Parquet, not csv; set format (--format) to parquet"),
        ("in.csv", b"%PDF-1.7\n\xe2", "this is a PDF"),
        ("in.csv", b"\xd0\xcf\x11\xe0\xa1", "(--format) to xls"),
        ("in.csv", b'[\n {"id": 1}]', "this is JSON, not csv"),
        ("in.csv", b"7z\xbc\xaf\x27\x1c", "7z archive"),
        ("in.csv", zipped({"a.csv": "", "b.csv": ""}), "zip archive of 2 files"),
        ("in.csv.gz", gzip.compress(b"SQLite format 3\0"), "SQLite database"),
        ("in.xls", b"id\tname\n1\tash\n", "(--format) to csv"),
        ("in.xls", b"<html><table>", "web page"),
        ("in.xls", zipped({"xl/workbook.xml": ""}), "(--format) to xlsx"),
        ("in.parquet", b'{"id": 1}\n', "(--format) to json"),
        ("in.jsonl", b'"id","name"\n1,ash\n', "(--format) to csv"),
        ("in.zip", b"id,name\n1,ash\n", "no zip or tar archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_name_that_belies_the_format(name, content, cause):
    assert cause in refusal(write(content, name))


@pytest.mark.parametrize("header", ["PAR1,PAR2", "ORC,BZh1", "{id},[name]"])
def test_a_header_that_resembles_a_signature(header):
    assert len(read_file(f"{header}\n1,2\n").rows) == 1


@pytest.mark.parametrize("source", [b"a,b", {"a": 1}, 5, None, "", "a,b\n1,2"])
def test_what_is_no_source(source):
    with pytest.raises(UsageError, match="path"):
        open_source(source, ReadOptions())


@pytest.mark.parametrize(
    "options",
    [
        {"format": "xml"},
        {"encoding": "klingon"},
        {"encoding": "hex"},
        {"delimiter": "comma"},
        {"widths": "id=4,id=2"},
        {"widths": {"id": 0}},
        {"format": "fixed"},
        {"delimiter": '"'},
        {"quote": ""},
        {"header_line": -1},
        {"footer_rows": "1"},
        {"sheet": 1},
        {"trim_spaces": "no"},
        {"max_chunks": 0},
        {"max_json_depth": 10**4},
    ],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        ReadOptions(**options)


def test_options_load_nothing_heavy():
    script = "import sys, bridge.sources.options; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=Path(__file__).parents[3])
    assert not {"pyarrow", "fsspec", "openpyxl"}.intersection(loaded.split())


def test_a_file_that_grows_while_it_is_read_is_refused():
    items = open_source(Path(write(CONTENT)), ReadOptions()).read()
    next(items)
    with Path("in.csv").open("ab") as file:
        file.write(b"1,late\n")
    with pytest.raises(SourceError, match="changed while"):
        list(items)


def test_a_named_pipe():
    os.mkfifo("in.zip")
    writer = threading.Thread(target=write, args=(PACKED["in.zip"], "in.zip"))
    writer.start()
    assert read("in.zip").source.digest == DIGEST
    writer.join()


@pytest.mark.parametrize("name", ["in.csv.gz", "in.zip"])
def test_an_fsspec_url_is_no_glob(name):
    fsspec.filesystem("memory").pipe(f"/day[1]/{name}", PACKED[name])
    assert read(f"memory://day[1]/{name}").source.digest == DIGEST
