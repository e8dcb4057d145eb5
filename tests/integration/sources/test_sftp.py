"""Files on a real SFTP server."""

import subprocess
from pathlib import Path

import pytest

import bridge
from bridge import UsageError
from bridge.sources.locations import open_filesystem
from bridge.sources.opening import open_source
from bridge.sources.options import ReadOptions
from tests.feeds import deliver, files_in, poll, write_settings
from tests.sites import numbers_file


@pytest.fixture(autouse=True)
def own_home(sftp_server, monkeypatch, tmp_path):
    sftp_server.start()
    monkeypatch.setenv("HOME", str(tmp_path))


def count_rows(source, storage_options):
    return sum(map(len, open_source(source, ReadOptions(), storage_options).read()))


def test_an_unknown_host_is_refused_until_the_advice_is_followed(sftp_server):
    url = sftp_server.url(numbers_file(3, "a b#1@2.csv"))
    options = sftp_server.storage_options()
    del options["known_hosts"]
    with pytest.raises(UsageError, match=r"not in known_hosts.*SHA256:") as refusal:
        count_rows(url, options)
    subprocess.run(str(refusal.value).split("`")[1], shell=True, check=True, capture_output=True)
    assert count_rows(url, options) == 3
    with pytest.raises(UsageError, match="host key would not be checked"):
        count_rows(f"simplecache::{url}", options)


def test_a_changed_host_key_is_refused(sftp_server):
    other_key = Path(f"{sftp_server.client_key}.pub").read_text()
    hosts = deliver(
        "hosts", f"@cert-authority *.example.org {other_key}[127.0.0.1]:{sftp_server.port} {other_key}"
    )
    with pytest.raises(UsageError, match=r"has changed.*ssh-keygen"):
        count_rows(
            sftp_server.url(numbers_file(3)), sftp_server.storage_options() | {"known_hosts": str(hosts)}
        )


def test_a_host_of_ssh_config_with_many_files_and_a_large_one(sftp_server, tmp_path):
    deliver(
        ".ssh/config",
        f"Host vendor\nHostName 127.0.0.1\nPort {sftp_server.port}\nUser {sftp_server.user}\n"
        f"IdentityFile {sftp_server.client_key}\nUserKnownHostsFile {sftp_server.known_hosts}\n",
    )
    for number in range(30):
        deliver(f"in/{number}.csv", f"n\n{number}\n")
    deliver("in/large.csv", "n\n" + ("x" * 999 + "\n") * 6000)
    assert count_rows(bridge.files(f"sftp://vendor{tmp_path}/in"), {"allow_agent": False}) == 6030


def test_a_file_that_grows_while_it_is_read_is_refused(sftp_server):
    path = numbers_file(3)
    files, inside = open_filesystem(sftp_server.url(path), sftp_server.storage_options())
    with files.open(inside) as file:
        numbers_file(4)
        with pytest.raises(OSError, match="changed while it was read"):
            file.read()


def test_a_password_reaches_neither_the_ledger_nor_a_message(sftp_server, tmp_path, monkeypatch):
    monkeypatch.setenv("PASSWORD", "hunter/2@x")
    source = sftp_server.url(tmp_path / "in").replace("@", ":${PASSWORD}@")
    keys = {"source": source, "storage_options": sftp_server.storage_options(), "table": "t"}
    write_settings(good=keys, missing=keys | {"source": f"{source}/missing"})
    deliver("in/a.csv", "n\n1\n")
    deliver("in/b.csv", 'n\n"1\n')
    results = bridge.poll()
    assert sorted(result.outcome for result in results) == ["broken", "error", "loaded"]
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("bridge.sqlite*"))
    assert b"127.0.0.1" in stored
    assert b"hunter" not in stored + repr(results).encode()


def test_a_feed_outlasts_its_server_and_archives_to_a_bucket(sftp_server, s3_url, local, tmp_path):
    keys = {"source": sftp_server.url(tmp_path / "in"), "storage_options": sftp_server.storage_options()}
    write_settings(
        {"database_url": local.settings["database_url"]},
        vendor=keys | {"archive": s3_url, "table": "t"},
        onward={"source": s3_url, "archive": "done", "table": "u"},
    )
    deliver("in/a[1].csv", "n\n1\n")
    deliver("other.csv", "n\n2\n")
    bridge.schedule_tasks(
        f"sftp://127.0.0.1:{sftp_server.port}{tmp_path}/other.csv", feed="vendor", table="v"
    ).wait()
    sftp_server.kill()
    assert poll() == {"vendor": "error!"}
    sftp_server.start()
    assert poll("vendor") == poll("onward") == {"a[1].csv": "loaded"}
    assert (files_in("in"), files_in("done"), poll()) == ({}, {"a[1].csv": "n\n1\n"}, {})
    assert local.numbers("t") == local.numbers("u") == [1]
    assert local.numbers("v") == [2]
