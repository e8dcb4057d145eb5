"""`fanout ui` in Chromium."""

import re

from playwright.sync_api import expect

from tests.sites import FANOUT, failure_of
from tests.tour import Tour

TOKENS = {"BRIDGE_UI_TOKEN": "a" * 16, "BRIDGE_UI_VIEWER_TOKEN": "v" * 16}


def log_in(page, token):
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Log in").click()


def test_whoever_is_on_call_finds_and_mends_the_nights_imports(local, open_page):
    server = local.spawn(*FANOUT, "ui", "--port", 0, env=TOKENS)
    server.wait_until(lambda: "http://" in server.output())
    [url] = re.findall(r"(http://127\.0\.0\.1:\d+)/", server.output())
    page = open_page(url)
    tour = Tour(local, page, page)
    run = local.recording(fault="raise", at=[1]).start(range(30), retries=0)
    failure_of(run)

    assert page.goto(f"{url}/imports/{run.id[:8]}").status == 401
    log_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not a token")
    tour.look("login")
    log_in(page, TOKENS["BRIDGE_UI_VIEWER_TOKEN"])
    expect(page.get_by_text(f"fanout resume {run.id}")).to_be_visible()
    tour.look("failed")
    post = "fetch(location, {method: 'POST', body: new URLSearchParams('do=resume')})"
    assert page.evaluate(f"{post}.then(answer => answer.status)") == 403

    page.context.clear_cookies()
    log_in(page, TOKENS["BRIDGE_UI_TOKEN"])  # which the open page asks for by itself
    expect(page.locator("nav")).to_contain_text(run.id)
    tour.follow("Feeds")
    tour.walk()
    page.get_by_role("button", name="Log out").click()
    log_in(page, TOKENS["BRIDGE_UI_VIEWER_TOKEN"])
    expect(page.locator("h1")).to_have_text("Feeds")
    server.kill()
    expect(page.get_by_role("status")).to_contain_text("not up to date")
