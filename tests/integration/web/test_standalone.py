"""The pages with no Airflow, over HTTP."""

import html
import re
from pathlib import Path

import pytest
from fastapi import FastAPI

from bridge import SourceError, UsageError, files
from bridge.core.settings import Settings
from bridge.web import create_app
from bridge.web.standalone import create_gated_app
from bridge.web.tokens import Gate
from devstack.process import HOST
from tests.sites import eventually, failure_of, numbers_file

TOKEN, VIEWER_TOKEN = "a" * 16, "v" * 16


def gated(site, token=None, viewer_token=None, names=()):
    return create_gated_app(Settings.load(**site.settings), Gate(HOST, names, token, viewer_token))


def refused(site, name, table):
    with pytest.raises(SourceError):
        site.schedule(name, table=table)


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page.text)).split())


def test_an_address_that_others_can_reach_needs_a_token():
    for host in ("0.0.0.0", "::", "", "imports.example"):
        with pytest.raises(UsageError, match="BRIDGE_UI_TOKEN"):
            Gate(host, [], None, None)
    with pytest.raises(UsageError, match="16 or more"):
        Gate(HOST, [], "short", None)


def test_other_names_and_other_sites_are_refused(local, serve):
    client = serve(gated(local, names=["imports.example"]))
    names = {"localhost:1": 200, "[::1]": 200, "Imports.example": 200, "other.example": 400, "": 400}
    assert {name: client.get("/", headers={"Host": name}).status_code for name in names} == names
    origins = {
        client.headers["Origin"]: 404,
        "https://imports.example": 404,
        "http://other.example": 403,
        "null": 403,
    }
    assert {o: client.post("/imports/a", headers={"Origin": o}).status_code for o in origins} == origins


def test_a_token_opens_the_pages_and_a_viewers_changes_nothing(local, serve):
    run = local.recording(fault="raise", at=[0]).start(range(3), retries=0)
    failure_of(run)
    client, page = serve(gated(local, TOKEN, VIEWER_TOKEN)), f"/imports/{run.id}"
    for path in ("/", "/imports", page, f"{page}/rejects.csv", "/tables/t", "/metrics", "/feeds/f"):
        assert client.get(path).status_code == 401, path
    assert client.post(page, data={"do": "cancel"}).status_code == 401
    assert client.post("/login", data={"token": "ü" * 16}).status_code == 401
    assert (
        "fanout_imports{" in client.get("/metrics", headers={"Authorization": f"Bearer {VIEWER_TOKEN}"}).text
    )

    for then, target in {page: page, "//other.example": "/", "/\\other.example": "/"}.items():
        answer = client.post("/login", params={"then": then}, data={"token": VIEWER_TOKEN})
        assert answer.headers["location"] == target
    assert VIEWER_TOKEN not in answer.headers["set-cookie"]
    assert "no luck with chunk 0" in client.get(page).text
    assert [client.post(page, data={"do": do}).status_code for do in ("resume", "cancel", "undo")] == [
        403
    ] * 3

    client.post("/login", data={"token": TOKEN})
    answer = client.post(page, data={"do": "resume"})
    assert (answer.status_code, run.status().state) == (409, "failed")
    assert f"run fanout resume {run.id}" in text_of(answer)
    assert re.findall(r"<button.*?>(.*?)<", answer.text) == ["Log out"]
    client.post("/logout")
    assert client.get(page).status_code == 401


def test_a_team_mounts_the_pages_and_resumes_or_corrects_a_celery_import_with_no_broker(celery, serve):
    recording = celery.recording()
    run = recording.start(range(30))
    pages = create_app(
        database_url=celery.settings["database_url"], may_change=lambda r: "admin" in r.cookies
    )
    theirs = FastAPI()
    theirs.mount("/ops/loads", pages)
    client, page = serve(theirs), f"/ops/loads/imports/{run.id}"
    links = re.findall(r'(?:href|src|action)="(.*?)"', client.get("/ops/loads/").text)
    assert page in links
    assert {client.get(link).status_code for link in links} == {200}
    assert "Start one with fanout worker" in text_of(client.get(page))
    assert client.post(page, data={"do": "cancel"}).status_code == 403

    client.cookies = {"admin": "yes"}
    assert client.post(page, data={"do": "cancel"}).headers["location"] == page
    assert run.status().state == "cancelled"
    client.post(page, data={"do": "resume"})
    celery.start_worker(1)
    eventually(lambda: run.status().state == "succeeded")
    assert recording.numbers() == list(range(30))

    table = celery.new_table()
    replace = celery.schedule(numbers_file(3), table=table, mode="replace").wait()
    upload = {"data": {"kind": "correction", "confirmed": "yes"}, "files": {"file": ("new.csv", b"n\n7\n")}}
    assert client.post(f"/ops/loads/imports/{replace.id}/upload", **upload).status_code == 303
    eventually(lambda: celery.numbers(table) == [7])


def test_the_list_is_filtered_by_its_address(local_on_each_database, serve):
    site = local_on_each_database
    site.schedule(numbers_file(3, "Good.csv"), table="numbers").wait()
    refused(site, "old.csv", "numbers")
    refused(site, "other.csv", "a/b <i>")
    site.sql("UPDATE bridge_imports SET created_at = 90000 WHERE source LIKE '%old.csv'")
    client = serve(gated(site))
    expected = {
        "": ["other", "Good", "old"],
        "table=numbers": ["Good", "old"],
        "table=numbers&state=failed": ["old"],
        "search=good.": ["Good"],
        "since=24h": ["other", "Good"],
        "since=1970-01-02&until=1970-01-02": ["old"],
        "until=1970-01-01": [],
    }
    assert {
        query: re.findall(r">(\w+)\.csv</a>", client.get(f"/imports?{query}").text) for query in expected
    } == expected
    assert "such as 24h" in client.get("/imports?since=soon").text
    [link] = re.findall(r'href="(/tables/a.*?)"', client.get("/").text)
    assert "<h1>a/b &lt;i&gt;</h1>" in client.get(link).text


def test_an_import_says_what_it_replaced_and_what_replaced_it(local, serve):
    first = local.schedule(numbers_file(3, "first.csv"), table="numbers").wait()
    second = local.schedule(numbers_file(5, "second.csv"), table="numbers", mode="replace").wait()
    client = serve(gated(local))
    assert "replaced by second.csv" in text_of(client.get(f"/imports/{first.id}"))
    assert "It replaced the rows of first.csv (3 rows)" in text_of(client.get(f"/imports/{second.id}"))


def test_a_reject_of_several_files_is_placed_in_its_own(local, serve):
    Path("north.csv").write_text("n\n1\n")
    Path("south.csv").write_text("n\n2\nthree\n")
    report = local.schedule(files("north.csv", "south.csv"), table=local.new_table(), max_rejects=1).wait()
    assert text_of(serve(gated(local)).get(f"/imports/{report.id}")).count(" 3 of south.csv ") == 2


def test_undo_names_the_import_in_its_way_and_needs_lineage(local, serve):
    def upsert(name):
        path = numbers_file(3 + len(name), f"{name}.csv")
        report = local.schedule(path, table="numbers", mode="upsert", key="n", lineage=True).wait()
        return f"/imports/{report.id}"

    first, second = upsert("a"), upsert("bb")
    plain = local.schedule(numbers_file(3), table="plain").wait()
    client, undo = serve(gated(local)), {"do": "undo", "confirmed": "yes"}
    assert "<button" not in client.get(f"/imports/{plain.id}").text
    answer = client.post(first, data={"do": "undo"})
    assert answer.status_code == 409
    assert f'the later import <a href="{second}">' in answer.text
    assert [client.post(page, data=undo).status_code for page in (second, second)] == [303, 303]
    assert local.numbers("numbers") == [0, 1, 2, 3]
