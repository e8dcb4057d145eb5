"""Fetching a file from a real web server."""

import gzip
import hashlib
import sys
import zlib

import pyarrow as pa
import pytest

from bridge.core.errors import SourceError, UsageError
from bridge.sources.locations import NotThere, locate
from devstack.process import HOST, free_port
from tests.unit.sources.reading import read, refusal

CONTENT = b"id,name\n" + b"".join(b"%d,name %d\n" % (number, number * 7919) for number in range(3000))
DIGEST = hashlib.blake2b(CONTENT, digest_size=32).hexdigest()
HALF = CONTENT[: CONTENT.index(b"\n1500,") + 1]
ENCODED = {
    "gzip": gzip.compress(CONTENT),
    "X-GZIP": gzip.compress(HALF) + gzip.compress(CONTENT[len(HALF) :]),
    "deflate": zlib.compress(CONTENT),
    "br": pa.compress(CONTENT, "brotli", asbytes=True),
    "zstd": pa.compress(CONTENT, "zstd", asbytes=True),
    "deflate, gzip": gzip.compress(zlib.compress(CONTENT)),
}
SIGNED = "/dt%3D1/a%26b%2fc/../%7Ein[1].csv?Credential=k%2F1&sig=a%2Bb+c%3d&empty=&at=%3A:"


@pytest.mark.parametrize("encoding", ENCODED)
def test_an_encoded_body_is_read_whole_or_refused(web, encoding):
    body = ENCODED[encoding]
    assert read(web.serve("/in.csv", body, Content_Encoding=encoding)).source.digest == DIGEST
    for kept in (0, 1, len(body) // 2, -1):
        assert "cut short" in refusal(web.serve("/in.csv", body[:kept], Content_Encoding=encoding))


@pytest.mark.parametrize(
    ("name", "body", "encoding"),
    [
        ("in.csv.gz", ENCODED["gzip"], "gzip"),
        ("in.csv.gz", gzip.compress(ENCODED["gzip"]), "gzip"),
        ("in.csv.gz", ENCODED["gzip"], None),
        ("in.csv.gz", CONTENT, None),
        ("in.csv", CONTENT, "utf-8"),
    ],
    ids=["labelled", "packed twice", "plain download", "unpacked by the server", "no real encoding"],
)
def test_servers_label_compression_in_many_ways(web, name, body, encoding):
    assert read(web.serve(f"/{name}", body, Content_Encoding=encoding)).source.digest == DIGEST


def test_the_limit_after_decompression(web):
    url = web.serve("/in.csv", ENCODED["gzip"], Content_Encoding="gzip")
    assert "--max-unpacked-bytes" in refusal(url, max_unpacked_bytes=len(CONTENT) - 1)


@pytest.mark.parametrize("target", [SIGNED, "/in@2x.csv?to=a@b"])
def test_a_url_is_sent_as_it_is_and_once(web, target):
    assert read(web.serve(target, CONTENT, once=True)).source.digest == DIGEST
    assert web.requests == [f"GET {target}"]


def test_so_is_the_url_of_a_redirect(web):
    signed = web.serve(SIGNED, CONTENT, once=True)
    assert read(web.serve("/in.csv", status=302, Location=signed)).source.digest == DIGEST
    assert web.requests == ["GET /in.csv", f"GET {SIGNED}"]


def test_what_no_url_may_hold_is_escaped(web):
    web.serve("/100%25%20caf%C3%A9.csv?a=b%20c", CONTENT)
    assert read(f"{web.url}/100% café.csv?a=b c#top").source.digest == DIGEST
    web.serve("/a%20b.csv", CONTENT)
    assert read(web.serve("/in.csv", status=302, Location="/a b.csv")).source.digest == DIGEST


def test_a_mistake_in_the_options_does_not_spend_the_link(web):
    assert "--format" in refusal(web.serve("/export?sig=1", CONTENT, once=True))
    assert web.requests == []


@pytest.mark.parametrize(
    ("login", "target", "name"),
    [
        ("ana:hunter2@", "/in.csv?sig=hunter3", "/in.csv#" + hashlib.sha256(b"sig=hunter3").hexdigest()[:8]),
        ("", "/dt%3D1/in.csv", "/dt%3D1/in.csv"),
        ("", "/me@example.org/in.csv", "/me@example.org/in.csv"),
    ],
)
def test_names_stay_as_ledgers_have_them(web, login, target, name):
    web.serve(target, CONTENT)
    assert read(f"http://{login}{web.host}{target}").source.name == web.url + name
    assert web.headers["Authorization"] == ("Basic YW5hOmh1bnRlcjI=" if login else None)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"body": HALF, "Content_Length": len(CONTENT)}, "cut short"),
        ({"status": 404}, "404"),
        ({"status": 403}, "403"),
        ({"status": 300, "body": CONTENT}, "300"),
        ({"status": 302, "Location": "/in.csv?sig=hunter3"}, "in a circle"),
    ],
)
def test_a_failed_download_is_refused(web, answer, cause):
    web.serve("/in.csv?sig=hunter3", **answer)
    message = refusal(f"http://ana:hunter2@{web.host}/in.csv?sig=hunter3")
    assert cause in message
    assert "hunter" not in message


@pytest.mark.parametrize("scheme", ["http", "ftp"])
@pytest.mark.parametrize("mark", "/?#")
def test_a_password_that_looks_like_a_port_is_not_shown(scheme, mark):
    digits = free_port()  # the user's name is taken for the host, so it is one of ours
    message = refusal(f"{scheme}://{HOST}:{digits}{mark}hunter2@{HOST}/in.csv")
    assert "write / as %2F" in message
    assert "hunter" not in message
    assert str(digits) not in message


def test_storage_options_reach_the_request(web):
    web.serve("/in.csv?day=1", CONTENT)
    options = {"headers": {"X-Key": "k"}, "params": {"day": 1}, "client_kwargs": {"cookies": {"a": "b"}}}
    assert read(f"{web.url}/in.csv", options).source.digest == DIGEST
    assert (web.headers["X-Key"], web.headers["Cookie"]) == ("k", "a=b")


def test_probing_tells_what_waiting_may_mend(web):
    locate(web.serve("/in.csv", CONTENT), {}).probe()
    assert web.requests == ["HEAD /in.csv"]
    with pytest.raises(NotThere, match="404"):
        locate(f"{web.url}/late.csv", {}).probe()
    with pytest.raises(SourceError, match="401") as refused:
        locate(web.serve("/locked.csv", status=401), {}).probe()
    assert not isinstance(refused.value, NotThere)


def test_a_missing_extra_is_named(web, monkeypatch):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    monkeypatch.delitem(sys.modules, "bridge.sources.download", raising=False)
    with pytest.raises(UsageError, match=r'pip install "\.\[http\]"'):
        read(f"{web.url}/in.csv")
