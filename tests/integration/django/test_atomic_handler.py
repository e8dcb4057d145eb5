"""A real Django project, through the command. This process never sets Django up."""

import json
import sys
from pathlib import Path

import pytest

from tests.sites import numbers_file

ORDERS = "django_shop_order"


def run(site, source, handler, *flags, expect=0):
    handler = f"tests.django_shop.handlers:{handler}"
    return site.fanout("run", source, "--handler", handler, "--json", *flags, expect=expect)


@pytest.fixture
def shop(shop_on, tmp_path):
    return shop_on(f"sqlite:///{tmp_path}/shop.sqlite")


@pytest.mark.parametrize("server", ["sqlite", "postgres", "mariadb"])
def test_rows_and_rejects_land_and_hooks_run_after_the_commit(local, shop_on, request, server):
    url = request.getfixturevalue(f"{server}_url")
    shop = shop_on(url.replace("test.sqlite", "shop.sqlite"))
    Path("day.csv").write_text("n\n0\n0\n1\n2\n3\n")
    report = run(local, "day.csv", "load_and_tell", "--chunk-size", 2, "--max-rejects", 1, "--retries", 0)
    assert (report["rows_done"], report["rows_rejected"], shop.numbers(ORDERS)) == (4, 1, [0, 1, 2, 3])
    assert sorted(Path("told").read_text().split()) == ["0", "2"]
    assert report["warnings"] == ["an on_commit hook raised OSError after its chunk had landed; see the log"]


@pytest.mark.parametrize("server", ["sqlite", "postgres"])
def test_chunks_commit_in_a_project_without_autocommit(local, shop_on, request, monkeypatch, server):
    shop = shop_on(request.getfixturevalue(f"{server}_url").replace("test.sqlite", "shop.sqlite"))
    monkeypatch.setenv("SHOP_NO_AUTOCOMMIT", "1")
    run(local, numbers_file(3), "load_and_tell", "--chunk-size", 2, "--workers", 1)
    assert shop.numbers(ORDERS) == [0, 1, 2]


def test_a_path_in_the_options_reaches_our_own_connection(local, monkeypatch):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.django_shop.settings")
    monkeypatch.setenv("SHOP_DATABASE_URL", "postgresql://shop@127.0.0.1/shop")
    monkeypatch.setenv("SHOP_PASSFILE", "shop.pgpass")
    script = "from bridge.database.targets import url_of; print(url_of('django.default'))"
    process = local.spawn(sys.executable, "-c", script)
    assert process.wait(90) == 0, process.output()
    assert "passfile=shop.pgpass" in process.output()


def test_a_swallowed_error_fails_the_chunk_rather_than_lose_its_rows(local, shop):
    report = run(local, numbers_file(2), "swallow_errors", "--retries", 0, expect=1)
    assert "put `with transaction.atomic():` inside the `try`" in report["error"]
    assert (report["rows_done"], shop.numbers(ORDERS)) == (0, [])


def test_a_connection_that_broke_between_chunks_costs_no_attempt(local, shop_on, postgres_url):
    shop_on(postgres_url)
    flags = "--chunk-size", 1, "--retries", 0, "--workers", 1
    assert run(local, numbers_file(3), "end_own_session", *flags)["rows_done"] == 3


def test_a_view_passes_its_upload_from_inside_the_requests_transaction(local, shop_on, postgres_url):
    shop = shop_on(postgres_url)
    script = """
import json, sys, django, django.test
django.setup()
answers = [django.test.Client().post("/upload", {"file": open(name, "rb")}).json() for name in sys.argv[1:]]
json.dump(answers, open("answers", "w"))
"""
    in_memory, on_disk = numbers_file(5, "small.csv"), numbers_file(500, "large.csv", start=5)
    server = local.spawn(sys.executable, "-c", script, in_memory, on_disk, in_memory)
    assert server.wait(90) == 0, server.output()
    answers = json.loads(Path("answers").read_text())
    assert [(a["source"], a["already_loaded"], a["is_open"]) for a in answers] == [
        ("small.csv", False, True),
        ("large.csv", False, True),
        ("small.csv", True, True),
    ]
    assert shop.numbers(ORDERS) == list(range(505))


@pytest.mark.parametrize("server", ["sqlite", "postgres", "mariadb"])
def test_each_rows_writes_commit_with_its_progress(local, shop_on, request, server):
    shop = shop_on(request.getfixturevalue(f"{server}_url").replace("test.sqlite", "shop.sqlite"))
    command = "run", numbers_file(6), "--each-row", "tests.django_shop.handlers:load_row", "--max-rejects", 1
    report = local.fanout(*command, "--json")
    assert (report["rows_done"], report["rows_rejected"], shop.numbers(ORDERS)) == (5, 1, [0, 1, 3, 4, 5])
    if server == "sqlite":
        assert "takes no row_concurrency" in local.fanout(*command, "--row-concurrency", 2, expect=2).stderr


def test_a_queryset_is_a_source_and_is_not_kept_in_memory(local, shop):
    shop.sql(f"INSERT INTO {ORDERS} (n) VALUES (7), (8)")
    script = """
import django
django.setup()
from bridge.testing import run_handler
from tests.django_shop.models import Order
orders = Order.objects.order_by("n").values("n", "code")
assert run_handler(list, orders).results == [[{"n": 7, "code": None}, {"n": 8, "code": None}]]
assert orders._result_cache is None
"""
    process = local.spawn(sys.executable, "-c", script)
    assert process.wait(90) == 0, process.output()
