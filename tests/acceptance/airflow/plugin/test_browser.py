"""The plugin inside Airflow's own pages, in Chromium."""

import json
import os
import re
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from bridge import ImportFailed
from devstack.airflow import REPOSITORY
from tests.tour import look

FORMS = json.loads((REPOSITORY / "dags/launch_forms/config.json").read_text()) | {"absent": {}}


@pytest.fixture(scope="module")
def page(airflow, open_page, forms_file, passwords):
    """The administrator's, shared since Airflow's own UI is slow to load."""
    forms_file.write_text(json.dumps(FORMS))
    page = open_page(airflow.url)
    page.goto(f"{airflow.url}/auth/login?next={airflow.url}/plugin/imports")
    page.locator("[name=username]").fill("admin")
    page.locator("[name=password]").fill(passwords["admin"])
    page.locator("[type=submit]").click()
    return page


@pytest.fixture
def feed(airflow, tmp_path):
    """The shipped daily import, with a folder to find its files in."""
    airflow.wait_for_dags(["daily_import"])
    connection = {"connection_id": "orders_feed", "conn_type": "fs", "extra": f'{{"path": "{tmp_path}"}}'}
    airflow.api("POST", "/connections", json=connection)
    airflow.set_paused("daily_import", False)
    yield tmp_path
    airflow.set_paused("daily_import", True)
    airflow.api("DELETE", "/connections/orders_feed")


def open_form(page, name):
    page.locator("[aria-label=Plugins]").click()
    page.get_by_role("menuitem", name="Custom Launch").click()
    page.get_by_role("menuitem", name=name).click()
    return page.frame_locator("iframe")


def open_list(page):
    page.get_by_role("link", name="Imports").click()
    page.frame_locator("iframe").get_by_role("link", name="All imports").click()


def show(page, path):
    """In the frame alone, which spares loading Airflow's own UI again."""
    [frame] = page.main_frame.child_frames
    frame.goto(urljoin(page.url, path))


def launch_day(page, day, file, **ticked):
    """Returns the path of the run's page."""
    show(page, "/bridge/launch/daily_import")
    frame = page.frame_locator("iframe")
    frame.locator("[name=day]").fill(day)
    frame.locator("[name=file]").fill(file)
    frame.locator("[name=if_changed]").select_option("replace")
    for name in ticked:
        frame.locator(f"[name={name}]").check()
    frame.get_by_role("button", name="Launch").click()
    return frame.locator("#run").evaluate("() => location.pathname")


def test_a_day_is_launched_from_its_form_then_again_then_with_a_correction(airflow, feed, page, site_on):
    (feed / "orders-2019-05-06.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(100_001)))
    (feed / "corrected.csv").write_text("n\n1\n")
    frame = open_form(page, "daily_import")
    day, file, packing = (frame.locator(f"[name={name}]") for name in ("day", "file", "chunks_per_run"))
    launch = frame.get_by_role("button", name="Launch")

    file.fill("../orders.csv")
    packing.fill("2.5")
    launch.click()
    expect(day).to_have_accessible_description("This field is required.")
    expect(frame.locator(".mistake")).to_contain_text(
        ["required", "a whole number from 1 to 1000", "no folder"]
    )
    expect(file).to_have_value("../orders.csv")
    look(page, frame, "form")
    file.clear()
    packing.fill("3")
    frame.get_by_label("Expected rows").fill("100,001")
    day.fill("2019-05-06")
    launch.dblclick()

    frame.get_by_role("link", name="orders-2019-05-06.csv").click()
    expect(frame.locator("h1 .badge")).to_have_text("succeeded")
    expect(frame.locator(".map .done")).to_have_count(3)
    look(page, frame, "succeeded")
    first_import = frame.locator("html").evaluate("() => location.pathname")
    [run] = airflow.ended_runs("launch__", "daily_import")
    assert run["state"] == "success"
    assert run["conf"].items() >= {"day": "2019-05-06", "backend": "airflow", "chunks_per_run": 3}.items()

    page.evaluate("history.go(-2)")
    expect(launch).to_be_visible()
    day.fill("2019-05-06")
    packing.fill("3")
    frame.get_by_label("Expected rows").fill("100001")
    launch.click()
    expect(frame.get_by_role("link", name="See that run")).to_be_visible()
    look(page, frame, "asked")
    assert len(airflow.dag_runs("launch__", "daily_import")) == 1
    frame.get_by_role("button", name="Launch again").click()
    nothing = frame.locator(".note", has_text="Nothing was loaded")
    expect(nothing.get_by_role("link")).to_have_attribute("href", first_import)
    expect(frame.locator("h1 .badge")).to_have_text("success")
    look(page, frame, "already-loaded")

    frame.get_by_role("link", name="Change and launch again").click()
    file.fill("corrected.csv")
    frame.get_by_label("Expected rows").clear()
    launch.click()
    expect(frame.locator("h1 .badge")).to_have_text("failed")
    expect(frame.locator(".note.error")).to_contain_text("set “If the day was loaded from other")
    look(page, frame, "corrected")
    open_list(page)
    expect(frame.locator("tbody", has_text="corrected.csv").locator(".reason")).to_contain_text("if_changed")
    assert site_on("airflow").numbers("orders") == list(range(100_001))

    frame.locator(f"td.name a[href='{first_import}']").click()
    frame.get_by_role("link", name="daily_import").click()
    expect(page).to_have_url(f"{airflow.url}/dags/daily_import/runs/{run['dag_run_id']}")
    expect(page.get_by_text("wait_for_file").first).to_be_visible()


@pytest.mark.timeout(900)
def test_a_launch_that_goes_wrong_leads_to_its_mend(airflow, feed, page, site_on):
    site, day = site_on("airflow"), "2019-06-01"
    if not site.sql("SELECT 1 FROM pg_tables WHERE tablename = 'orders'"):
        site.sql("CREATE TABLE orders (n bigint, day date)")

    def held():
        return [n for (n,) in site.sql(f"SELECT n FROM orders WHERE day = '{day}' ORDER BY n")]

    for name, text in (("june.csv", "n\n1\nx2\nx3\n"), ("empty.csv", "")):
        (feed / name).write_text(text)
        os.utime(feed / name, (0, 0))  # a fresh file is left to settle
    frame = open_form(page, "All forms")
    expect(frame.locator("h1")).to_have_text("Custom Launch")
    badge, waiting = frame.locator("h1 .badge"), frame.locator(".note", has_text="JUNE.CSV: no such file")
    run_page = launch_day(page, day, "june.csv")  # which goes on meanwhile
    launch_day(page, day, "JUNE.CSV")
    expect(waiting).to_have_text(re.compile(r"near names: june.csv\s*$"))
    look(page, frame, "mistyped")
    frame.get_by_role("button", name="Stop waiting").click()
    expect(badge).to_have_text("failed")
    expect(waiting).to_be_visible()

    show(page, run_page)
    expect(frame.locator(".note.error")).to_contain_text("2 rows were rejected, more than the limit")
    expect(badge).to_have_text("failed")
    run_id = run_page.rpartition("/")[2]
    links = airflow.api("GET", f"/dags/daily_import/dagRuns/{run_id}/taskInstances/load/links")
    page.goto(links["extra_links"]["Import"])
    frame.get_by_label("Rejects to allow").fill("2")
    frame.get_by_role("button", name="Resume").click()
    expect(badge).to_have_text("succeeded")
    with page.expect_download() as download:
        frame.get_by_role("link", name="Download CSV").click()
    (feed / "mended.csv").write_bytes(download.value.path().read_bytes().replace(b'"x', b'"'))
    look(page, frame, "mend")
    frame.get_by_label("Mended rejects").set_input_files(feed / "mended.csv")
    frame.get_by_role("button", name="Preview…").first.click()
    expect(frame.locator("dd")).to_have_text(["2", "0"])
    look(page, frame, "preview")
    frame.get_by_role("button", name="Load it").click()
    expect(frame.locator("h1")).to_have_text(re.compile(r"mended.csv\s+succeeded"))
    assert held() == [1, 2, 3]
    page.get_by_role("link", name="Imports").click()
    expect(frame.locator("h1")).to_have_text("Feeds")

    show(page, run_page)
    expect(badge).to_have_text("loaded")
    expect(frame.locator(".note.error")).to_have_count(0)
    look(page, frame, "resumed")
    frame.get_by_role("button", name="Finish the run").click()
    expect(badge).to_have_text("success")
    assert held() == [1, 2, 3]

    launch_day(page, day, "empty.csv")
    expect(frame.locator(".note.error")).to_contain_text("“Let a file with no rows empty the day”")
    expect(badge).to_have_text("nothing loaded")
    expect(frame.locator("#run .note")).to_have_count(1)
    look(page, frame, "empty")
    assert held() == [1, 2, 3]
    launch_day(page, day, "empty.csv", allow_empty=True)
    expect(badge).to_have_text("empty")
    assert held() == []


def test_a_stray_comma_leaves_the_forms_and_an_absent_dag_has_no_button(forms_file, page):
    forms_file.write_text(json.dumps(FORMS, indent=2).removesuffix("\n}") + ",\n}")
    frame = open_form(page, "All forms")
    expect(frame.get_by_role("alert")).to_contain_text("stray comma. The last good forms stay in use.")
    expect(frame.locator(".tiles a")).to_have_count(2)
    look(page, frame, "forms")
    frame.get_by_role("link", name="absent").click()
    expect(frame.get_by_text("Airflow has no DAG absent")).to_be_visible()
    expect(frame.get_by_role("button")).to_have_count(0)
    look(page, frame, "absent")


def test_a_failed_import_is_resumed_by_an_admin_and_by_nobody_else(airflow, open_page, page, site_on, visit):
    recording = site_on("airflow").recording(fault="raise", at=[1])
    run = recording.start(range(30), retries=0, chunks_per_run=3)
    with pytest.raises(ImportFailed):
        run.wait(150)
    recording.mend()

    other = open_page(airflow.url)
    assert other.goto(f"{airflow.url}/bridge/imports/{run.id}").status == 401
    expect(other.get_by_role("link", name="Log in")).to_be_visible()
    token = visit("viewer").cookies["_token"]
    other.context.add_cookies([{"name": "_token", "value": token, "url": airflow.url}])
    other.reload()
    expect(other.get_by_text("you need the right to trigger bridge_chunk")).to_be_visible()
    post = "fetch(location, {method: 'POST', body: new URLSearchParams('do=resume')})"
    assert other.evaluate(f"{post}.then(answer => answer.status)") == 403
    other.close()

    frame = page.frame_locator("iframe")
    open_list(page)
    expect(frame.locator("tr", has_text=run.id[:8]).get_by_role("progressbar")).to_have_text("66%")
    look(page, frame, "list")
    frame.locator(f"a[href$='{run.id}']").click()
    frame.locator("summary", has_text="no luck with chunk 1").click()
    expect(frame.get_by_text("Traceback")).to_be_visible()
    expect(frame.locator(".map .failed")).to_have_attribute("title", "chunk 1: failed")
    look(page, frame, "failed")

    frame.get_by_role("button", name="Resume").dblclick(delay=100)
    expect(frame.locator("h1 .badge")).to_have_text("succeeded")
    assert recording.numbers() == list(range(30))


def test_an_expired_login_leads_to_airflows_own(airflow, page):
    assert airflow.api("GET", "/plugins/importErrors")["import_errors"] == []
    open_list(page)
    frame = page.frame_locator("iframe")
    expect(frame.locator("h1")).to_have_text("Imports")
    page.context.clear_cookies()  # the open page notices by itself
    frame.get_by_role("link", name="Log in to Airflow").click()
    expect(page.locator("[name=username]")).to_be_visible()
