"""The plugin inside Airflow's own pages, in Chromium. Screenshots are left in each test's folder."""

import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from bridge import ImportFailed
from devstack.airflow import REPOSITORY
from devstack.programs import PROGRAMS
from tests.fixtures.missing import required

QUIET = ["background-networking", "component-update", "sync", "quic", "gpu"]
PATIENCE_MILLISECONDS = 150_000


@pytest.fixture(scope="module")
def browser():
    with required():
        chromium = PROGRAMS["chromium"].path()
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
    with (
        sync_playwright() as playwright,
        contextlib.closing(playwright.chromium.launch(executable_path=chromium, args=flags)) as browser,
    ):
        yield browser


@pytest.fixture(scope="module")
def page(airflow, browser, forms_file, passwords):
    """The administrator's, shared since Airflow's own UI is slow to load."""
    shutil.copy(REPOSITORY / "dags/launch_forms/config.json", forms_file)
    faults = []

    def keep_off_other_sites(route):
        if route.request.frame.parent_frame:
            faults.append(route.request.url)
        route.abort()

    def note_violation(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    page = browser.new_page(viewport={"width": 1280, "height": 800}, color_scheme="light")
    page.set_default_timeout(PATIENCE_MILLISECONDS)
    page.route(lambda url: not url.startswith(f"{airflow.url}/"), keep_off_other_sites)
    page.on("console", note_violation)
    page.on("pageerror", lambda error: "pages.js" in error.stack and faults.append(error.stack))
    page.goto(f"{airflow.url}/auth/login?next={airflow.url}/plugin/imports")
    page.locator("[name=username]").fill("admin")
    page.locator("[name=password]").fill(passwords["admin"])
    page.locator("[type=submit]").click()
    yield page
    assert not faults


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


def test_the_daily_import_is_launched_from_its_form_and_watched_to_its_end(airflow, feed, page, site_on):
    (feed / "orders-2019-05-06.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(7000)))
    frame = page.frame_locator("iframe")
    page.locator("[aria-label=Plugins]").click()
    page.get_by_role("menuitem", name="Custom Launch").click()
    page.get_by_role("menuitem", name="daily_import").click()

    frame.get_by_label("Another file").fill("../orders.csv")
    frame.get_by_label("Chunks per run").fill("3")
    frame.get_by_role("button", name="Launch").click()
    expect(frame.locator("[name=day]")).to_have_accessible_description("This field is required.")
    expect(frame.get_by_label("Another file")).to_have_value("../orders.csv")
    page.screenshot(path="form.png")
    frame.get_by_label("Another file").clear()
    frame.locator("[name=day]").fill("2019-05-06")
    frame.get_by_role("button", name="Launch").dblclick()

    frame.get_by_role("link", name="orders-2019-05-06.csv").click()
    expect(frame.locator("h1 .badge")).to_have_text("succeeded")
    expect(frame.locator(".map .done")).to_have_count(3)
    page.screenshot(path="succeeded.png")
    assert site_on("airflow").numbers("orders") == list(range(7000))
    [run] = airflow.ended_runs("launch__", "daily_import")
    assert run["state"] == "success"
    assert run["conf"] == {
        "day": "2019-05-06",
        "backend": "airflow",
        "chunks_per_run": 3,
        "if_changed": "refuse",
    }

    frame.get_by_role("link", name="daily_import").click()
    expect(page).to_have_url(f"{airflow.url}/dags/daily_import/runs/{run['dag_run_id']}")
    expect(page.get_by_text("wait_for_file").first).to_be_visible()


def test_a_failed_import_is_resumed_by_an_admin_and_by_nobody_else(airflow, browser, page, site_on, visit):
    recording = site_on("airflow").recording(fault="raise", at=[1])
    run = recording.start(range(30), retries=0, chunks_per_run=3)
    with pytest.raises(ImportFailed):
        run.wait(150)
    recording.mend()

    other = browser.new_page()
    assert other.goto(f"{airflow.url}/bridge/imports/{run.id}", timeout=0).status == 401
    expect(other.get_by_role("link", name="Log in")).to_be_visible()
    token = visit("viewer").cookies["_token"]
    other.context.add_cookies([{"name": "_token", "value": token, "url": airflow.url}])
    other.reload(timeout=0)
    expect(other.get_by_text("you need the right to trigger bridge_chunk")).to_be_visible()
    post = "fetch(location, {method: 'POST', body: new URLSearchParams('do=resume')})"
    assert other.evaluate(f"{post}.then(answer => answer.status)") == 403
    other.close()

    frame = page.frame_locator("iframe")
    page.get_by_role("link", name="Imports").click()
    expect(frame.locator("tr", has_text=run.id[:8]).get_by_role("progressbar")).to_have_text("66%")
    page.screenshot(path="list.png")
    frame.locator(f"a[href$='{run.id}']").click()
    frame.locator("summary", has_text="no luck with chunk 1").click()
    expect(frame.get_by_text("Traceback")).to_be_visible()
    expect(frame.locator(".map .failed")).to_have_attribute("title", "chunk 1: failed")
    page.emulate_media(color_scheme="dark")
    expect(frame.locator("html")).to_have_attribute("data-theme", "dark")
    page.screenshot(path="failed-dark.png")

    frame.get_by_role("button", name="Resume").dblclick(delay=100)
    expect(frame.locator("h1 .badge")).to_have_text("succeeded")
    assert recording.numbers() == list(range(30))
