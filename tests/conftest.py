import gc
import os
import signal
from pathlib import Path

import certifi
import pytest

TESTS = Path(__file__).resolve().parent

pytest_plugins = [
    f"tests.fixtures.{path.stem}" for path in sorted(TESTS.glob("fixtures/*.py")) if path.stem != "missing"
]

# `make check` leaves out a test that has one of these fixtures or parameters.
SLOW_NEEDS = {
    *("airflow", "redis", "rabbitmq"),
    *("mariadb", "mysql", "pgbouncer", "newest_postgres", "s3", "duckdb", "delta"),
    *("DuckDBFile", "DeltaLake"),
    *("open_page", "shop_on"),  # Chromium and Django
}
# It also leaves out the folders and files of these names.
SLOW_PLACES = {
    *("acceptance", "machine", "releases", "columnar"),
    *("dags", "test_airflow_examples.py", "test_quartz.py"),  # these import Airflow
    *("test_callers_connections.py", "test_limits.py", "test_other_sessions.py", "test_restores.py"),
}


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: `make test` runs it, and `make check` does not")
    # A shell starts a background job with SIGINT ignored, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # or each full collection, here and in every fork, would search all the collected tests
    gc.set_threshold(100_000)  # as the command does


@pytest.fixture(scope="session", autouse=True)
def one_trusted_authority(tmp_path_factory):
    """Tests stay on loopback. Loading all of the system's takes 20 ms for each connection to MariaDB."""
    folder = tmp_path_factory.mktemp("authorities")
    first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----")
    (folder / "one.pem").write_text(f"{first}{end}\n")  # httpx refuses an empty file
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(folder / "one.pem"))
        patch.setenv("SSL_CERT_DIR", str(folder))
        yield


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test sees the developer's settings, or leaves a file in the checkout."""
    for name in list(os.environ):
        if name.startswith("BRIDGE_"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared_data():
    folder = TESTS.parent.parent / "shared" / "data"
    if not folder.is_dir():
        # Not a server that CI could install: the files are kept outside the repository.
        pytest.skip("the public sample files were not found: put them in ../shared/data")
    return folder


@pytest.hookimpl(tryfirst=True)  # xdist reads the groups in this same hook, and `-m` the markers.
def pytest_collection_modifyitems(items):
    run_on_sqlite = {item.function for item in items if "sqlite" in parameters_of(item)}
    for item in items:
        needs = needs_of(item)
        places = set(item.nodeid.partition("::")[0].split("/"))
        is_repeat = item.function in run_on_sqlite and "sqlite" not in parameters_of(item)
        if (needs | parameters_of(item)) & SLOW_NEEDS or places & SLOW_PLACES or is_repeat:
            item.add_marker(pytest.mark.slow)
        # All tests of a server that is slow to start go to one process, so that it starts once.
        for server in ("airflow", "rabbitmq", "mysql"):
            if server in needs:
                item.add_marker(pytest.mark.xdist_group(server))
                break


def parameters_of(item):
    """The words of its parameters' ids, such as `sqlite` and `target` for `[sqlite-target]`."""
    if not hasattr(item, "callspec") or item.path.is_relative_to(TESTS / "unit"):
        return set()
    return {word.removesuffix("_url") for word in item.callspec.id.split("-")}


def needs_of(item):
    """The names of a test's fixtures, with `redis` for `redis_url` and `redis_server`."""
    names = list(item.fixturenames)
    # A parametrised fixture asks for its server too late to show in `fixturenames`.
    if hasattr(item, "callspec") and not item.path.is_relative_to(TESTS / "unit"):
        names += [param for param in item.callspec.params.values() if isinstance(param, str)]
    return {name.removesuffix("_url").removesuffix("_server") for name in names}
