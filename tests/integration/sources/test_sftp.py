"""Files on a real SFTP server."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

import bridge
from bridge import UsageError
from bridge.feeds.awaiting import Awaited, Sighting
from bridge.sources.locations import open_filesystem
from bridge.sources.opening import open_source
from bridge.sources.options import ReadOptions
from devstack.process import HOST, free_port, port_is_open
from devstack.s3 import S3Server
from tests.feeds import deliver, files_in, poll, write_settings
from tests.fixtures.catalog import DagFolder
from tests.fixtures.missing import required
from tests.sites import numbers_file


@pytest.fixture(autouse=True)
def own_home(sftp_server, monkeypatch, tmp_path):
    sftp_server.start()
    monkeypatch.setenv("HOME", str(tmp_path))


def count_rows(source, storage_options):
    return sum(map(len, open_source(source, ReadOptions(), storage_options).read()))


def name_the_host_vendor(server):
    deliver(
        ".ssh/config",
        f"Host vendor\nHostName {HOST}\nPort {server.port}\nUser {server.user}\n"
        f"IdentityFile {server.client_key}\n",
    )


class SftpWithPassword(S3Server):
    """MinIO speaks SFTP too. OpenSSH would take only the password of one of the machine's accounts."""

    def __init__(self, host_key):
        super().__init__(durable=False)
        self.secret = "hunter/2@x y#?"
        self.sftp_port = free_port()
        self._flags = [f"--sftp=address={HOST}:{self.sftp_port}", f"--sftp=ssh-private-key={host_key}"]

    def command(self):
        return [*super().command(), *self._flags]

    def is_ready(self):
        return super().is_ready() and port_is_open(self.sftp_port)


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
    with pytest.raises(UsageError, match="host key would not be checked"):
        count_rows("simplecache://a.csv", {"target_protocol": "sftp", "target_options": {"host": HOST}})


def test_a_store_needs_a_known_host(sftp_server, local, tmp_path):
    name_the_host_vendor(sftp_server)
    options = {"chunk_size": 2, "table": "t", "store_url": f"sftp://vendor{tmp_path}/store"}
    with pytest.raises(UsageError, match="not in known_hosts"):
        local.schedule(numbers_file(9), **options)
    deliver(".ssh/known_hosts", sftp_server.known_hosts.read_text())
    local.schedule(numbers_file(9), **options).wait()
    assert (local.numbers("t"), list(Path("store").iterdir())) == (list(range(9)), [])


def test_a_catalog_needs_a_known_host(sftp_server, tmp_path):
    name_the_host_vendor(sftp_server)
    deliver("list.json", '[{"name": "a"}]')
    for number in range(9):
        deliver(f"archive/{number}.csv", f"{number}")
    login = {"conn_type": "sftp", "host": "vendor", "port": sftp_server.port, "schema": str(tmp_path)}
    ended = DagFolder(tmp_path).run(
        "tests.integration.dags.use_sftp",
        SFTP_URL=f"sftp://vendor{tmp_path}",
        BRIDGE_CATALOG_URL=f"sftp://vendor{tmp_path}/snapshots",
        AIRFLOW_CONN_VENDOR=json.dumps(login),
        KNOWN_HOSTS=str(sftp_server.known_hosts),
    )
    assert ended.returncode == 0, ended.stderr
    results = json.loads(Path("results.json").read_text())
    assert ["not in known_hosts" in refusal for refusal in results["unknown"]] == [True] * 3
    assert results["known"] == [[{"name": "a"}], [{"name": "new"}], {"files": 9, "bytes": 9}]
    assert files_in("copy/today") == files_in("archive")


def test_a_feed_logs_in_with_a_password(sftp_server, local, monkeypatch):
    host_key = sftp_server.folder / "host_key"
    with required():
        server = SftpWithPassword(host_key)
    with server:
        deliver(".ssh/known_hosts", f"[{HOST}]:{server.sftp_port} {Path(f'{host_key}.pub').read_text()}")
        bucket = server.create_bucket().removeprefix("s3://")
        login = {"key": server.key, "secret": server.secret, "endpoint_url": server.endpoint}
        open_filesystem("s3://", login)[0].pipe(f"{bucket}/out/a.csv", b"n\n1\n")
        source = f"sftp://{server.key}:${{PASSWORD}}@{HOST}:{server.sftp_port}/{bucket}/out"
        keys = {"source": source, "archive": "done", "table": "t"}
        write_settings({"database_url": local.settings["database_url"]}, f=keys)
        monkeypatch.setenv("PASSWORD", "hunter3")
        [refused] = bridge.poll()
        assert refused.reason.startswith(f"the SFTP host {HOST} refused the login of {server.key};")
        monkeypatch.setenv("PASSWORD", server.secret)
        assert (poll(), poll()) == ({"a.csv": "loaded"}, {})
    assert (local.numbers("t"), files_in("done")) == ([1], {"a.csv": "n\n1\n"})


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


def test_a_sensor_leaves_a_fresh_upload_to_settle_as_a_poll_does(sftp_server, tmp_path):
    access, seen = sftp_server.storage_options(), Sighting()
    file = Awaited(sftp_server.url(tmp_path / "in/a.csv"), access)
    folder = Awaited(sftp_server.url(tmp_path / "in"), access, "READY", "*.csv")
    assert file.why_not_ready(600, seen).endswith("a.csv: no such file")
    upload = deliver("in/a.csv", "n\n1\n")
    deliver("in/upload.log").touch()
    assert folder.why_not_ready(600, seen).endswith("READY: no such file")
    deliver("in/READY").touch()
    assert [awaited.why_not_ready(600, seen) for awaited in (file, folder)] == [None, None]
    upload.touch()
    for awaited in (file, folder):
        assert "may still be being written" in awaited.why_not_ready(600, seen)

    os.utime(upload, (time.time() + 3600,) * 2)  # by a server whose clock is fast
    assert "may still be being written" in file.why_not_ready(600, seen)
    seen.at -= 600
    assert file.why_not_ready(600, seen) is None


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
