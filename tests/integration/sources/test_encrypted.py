"""Files that GnuPG has encrypted."""

import gzip
import io
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bridge import SourceError, UsageError
from bridge.sources.opening import open_source
from bridge.sources.options import ReadOptions
from devstack.programs import PROGRAMS
from tests.fixtures.missing import required

ROWS = b"n\n" + b"".join(b"%d\n" % n for n in range(50_000))


def gpg(*arguments, data=b""):
    command = ["gpg", "--batch", "--quiet", "--pinentry-mode=loopback", "--passphrase=", *arguments]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


@pytest.fixture(scope="module", autouse=True)
def keyring():
    with required():
        folder = PROGRAMS["gpg"].path().parent
    # A short path, since the agent's socket lies in it.
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        patch.setenv("GNUPGHOME", home)
        patch.setenv("PATH", str(folder), prepend=":")
        Path(home, "gpg-agent.conf").write_text("s2k-count 65536\n")
        gpg("--quick-generate-key", "us", "future-default")
        yield
        subprocess.run(["gpgconf", "--kill", "gpg-agent"], check=True)


def encrypt(data, *options):
    return gpg("--encrypt", "--recipient=us", "--compress-algo=none", *options, data=data)


def count_rows(name, data):
    Path(name).write_bytes(data)
    return sum(map(len, open_source(name, ReadOptions()).read()))


def zipped():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.csv", ROWS)
    return file.getvalue()


def parquet():
    file = io.BytesIO()
    pq.write_table(pa.table({"n": range(50_000)}), file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv.gpg", lambda: ROWS, []),
        ("a.csv.PGP", lambda: ROWS, ["--armor", "--sign"]),
        ("a.csv.gz.gpg", lambda: gzip.compress(ROWS), []),
        ("a.parquet.gpg", parquet, []),
        ("a.zip.gpg", zipped, []),
    ],
)
def test_it_is_read_and_leaves_no_clear_copy(name, content, options, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert count_rows(name, encrypt(content(), *options)) == 50_000
    assert [path.name for path in tmp_path.iterdir()] == [name]


def flip(data, position):
    changed = bytearray(data)
    changed[position] ^= 1
    return bytes(changed)


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda data: flip(data, 100_000), "integrity check"),
        (lambda data: flip(data, -1), "integrity check"),
        (lambda data: data[:200_000], "integrity check"),
        (lambda data: data[:-22], "integrity check"),
        (lambda data: encrypt(ROWS, "--rfc2440", "--cipher-algo=AES"), "integrity check"),
        (lambda data: ROWS, "not encrypted"),
        (lambda data: gpg("--store", data=ROWS), "not encrypted"),
        (lambda data: b"", "not encrypted"),
    ],
)
def test_one_that_is_not_whole_is_refused(damage, said):
    with pytest.raises(SourceError, match=said):
        count_rows("a.csv.gpg", damage(encrypt(ROWS)))


def test_a_passphrase_comes_from_its_variable(monkeypatch):
    data = gpg("--symmetric", "--passphrase=open sesame", "--no-symkey-cache", data=ROWS)
    with pytest.raises(UsageError, match="BRIDGE_GPG_PASSPHRASE"):
        count_rows("a.csv.gpg", data)
    monkeypatch.setenv("BRIDGE_GPG_PASSPHRASE", "open sesame")
    assert count_rows("a.csv.gpg", data) == 50_000
