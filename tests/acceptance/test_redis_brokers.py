"""Redis behind TLS, and behind Sentinel."""

import contextlib
import subprocess
from pathlib import Path

import pytest
import redis

from bridge import ServiceError, UsageError
from bridge.backends.celery import CeleryBackend
from bridge.core.settings import Settings
from devstack.process import free_port, port_is_open
from devstack.redis import RedisServer
from tests import handlers
from tests.sites import Site, eventually


def check(url):
    with contextlib.closing(CeleryBackend(Settings.load(broker_url=url))) as backend:
        backend.check()


def start_redis(site, redis_server, port, *arguments):
    process = site.spawn(redis_server.executable, *arguments, "--bind", "127.0.0.1")
    process.wait_until(lambda: port_is_open(port))


def test_the_certificate_is_verified_unless_the_url_says_not_to(local, redis_server):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert"
    names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), *names.split()], check=True, capture_output=True)
    port, cert = free_port(), Path("cert").resolve()
    tls = f"--port 0 --tls-port {port} --tls-cert-file cert --tls-key-file key --tls-auth-clients no"
    start_redis(local, redis_server, port, *tls.split())
    for url in (f"rediss://127.0.0.1:{port}/0", f"rediss://localhost:{port}/0?ssl_ca_certs={cert}"):
        with pytest.raises(ServiceError, match="certificate verify failed"):
            check(url)
    check(f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={cert}")
    check(f"rediss://127.0.0.1:{port}/0?ssl_cert_reqs=none")


def test_imports_go_on_after_a_sentinel_moves_the_master(redis_server, sqlite_url, tmp_path):
    port = free_port()
    # Nothing listens at the first address.
    sentinels = f"sentinel://127.0.0.1:{free_port()}/0;sentinel://127.0.0.1:{port}/0"
    with pytest.raises(UsageError, match="master_name"):
        check(sentinels)
    url = f"{sentinels}?master_name=main&sentinel_password=secret"
    with (
        RedisServer(durable=False) as first,
        RedisServer(durable=False) as second,
        Site("celery", tmp_path, database_url=sqlite_url, broker_url=url, lease_seconds=3) as site,
        redis.Redis("127.0.0.1", port, password="secret") as sentinel,
    ):
        with first.client() as master, second.client() as replica:
            master.config_set("repl-diskless-sync-delay", 0)
            replica.replicaof("127.0.0.1", first.port)
            eventually(lambda: replica.info()["master_link_status"] == "up")
        Path("sentinel.conf").write_text(
            f"port {port}\nrequirepass secret\nsentinel monitor main 127.0.0.1 {first.port} 1\n"
            "sentinel down-after-milliseconds main 1500\nsentinel failover-timeout main 3000\n"
        )
        start_redis(site, redis_server, port, tmp_path / "sentinel.conf", "--sentinel")
        worker = site.start_worker(1)
        assert site.schedule(range(4), 2, handler=handlers.echo).wait().rows_done == 4
        first.kill()
        eventually(lambda: sentinel.execute_command("SENTINEL MASTER", "main")["port"] == second.port)
        assert site.schedule(range(6), 2, handler=handlers.echo).wait().rows_done == 6
        assert "secret" not in worker.output()
