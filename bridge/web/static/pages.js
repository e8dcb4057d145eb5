"use strict";

const REFRESH_MILLISECONDS = 2000;
const root = new URL("..", document.currentScript.src);
const inAirflow = window.parent !== window;

const regions = () => [...document.querySelectorAll("[data-live]")];
const served = new WeakMap(); // each region's text as the server last sent it

function noteServed() {
  for (const region of regions()) served.set(region, region.innerHTML);
}

function followTheme() {
  const airflow = parent.document.documentElement;
  const follow = () => {
    document.documentElement.dataset.theme = airflow.classList.contains("dark") ? "dark" : "light";
  };
  follow();
  const observer = new MutationObserver(follow);
  observer.observe(airflow, { attributeFilter: ["class"] });
}

// A frame's links cannot replace Airflow's page, so its router is asked to go there.
function openInAirflow(event) {
  const link = event.target.closest("a[target=_top]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  parent.history.pushState(null, "", link.href);
  parent.dispatchEvent(new PopStateEvent("popstate"));
}

// Airflow does nothing when the menu entry of the frame that is open is chosen again.
function followMenu() {
  const goToEntry = (event) => {
    const chosen = event.target.closest("a[href]")?.pathname;
    const route = chosen?.match(/\/plugin\/(imports|launch(?:-[^/]+)?)$/)?.[1];
    if (!route || !parent.location.pathname.startsWith(`${chosen}/`)) return;
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    location.replace(new URL(route === "imports" ? "feeds" : route.replace("launch-", "launch/"), root));
  };
  parent.document.addEventListener("click", goToEntry, true);
  addEventListener("pagehide", () => parent.document.removeEventListener("click", goToEntry, true));
}

function say(problem) {
  const stale = document.getElementById("stale");
  stale.textContent = problem;
  stale.hidden = !problem;
}

// The answer to a post takes the page's place, and stays out of the history, where Back could not show it.
let isPosting = false;
async function post(event) {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (isPosting) return;
  isPosting = true;
  const fields = new FormData(form, event.submitter);
  const body = form.hasAttribute("enctype") ? fields : new URLSearchParams(fields);
  try {
    const address = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
    const response = await fetch(address, { method: "POST", body });
    if (response.redirected) return location.assign(response.url);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    document.body.replaceWith(page.body);
    noteServed();
    scrollTo(0, 0);
    document.querySelector("[autofocus]")?.focus();
  } catch (error) {
    say(`The form could not be sent: ${error.message}`);
  } finally {
    isPosting = false;
  }
}

function refuseLargeFile({ target }) {
  if (!target.dataset.mostBytes) return;
  const isLarge = target.files[0]?.size > Number(target.dataset.mostBytes);
  target.setCustomValidity(isLarge ? "This file is too large to upload. Load it with the command." : "");
}

// The second half of a double click may fall on the next page, where another button has that place.
function ignoreSecondClick(event) {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
}

// Only regions that changed are replaced, which leaves typing and selections in the others alone.
function keepLive() {
  noteServed();
  let pressed = false; // replacing a link between press and release would lose the click
  addEventListener("pointerdown", () => (pressed = true));
  for (const end of ["pointerup", "pointercancel", "pointermove"]) {
    addEventListener(end, (event) => (pressed = event.buttons > 0));
  }

  function replace(region, fresh) {
    if (!fresh || pressed || fresh.innerHTML === served.get(region)) return;
    served.set(region, fresh.innerHTML);
    const opened = [...region.querySelectorAll("details[open]")].map((details) => details.id);
    const focused = region.contains(document.activeElement) && document.activeElement.getAttribute("href");
    region.replaceChildren(...fresh.childNodes);
    for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
    if (focused) region.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  }

  async function refresh() {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
    if (response.status === 401) return location.reload(); // which leads to the login
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!response.ok) throw new Error(page.querySelector("[role=alert]")?.textContent ?? response.status);
    for (const region of regions()) replace(region, page.getElementById(region.id));
  }

  async function tick() {
    const began = performance.now();
    try {
      if (!document.hidden && regions().length) {
        await refresh();
        say("");
      }
    } catch (error) {
      say(`This page is not up to date: ${error.message}`);
    }
    // A page that is slow to make is asked for less often.
    setTimeout(tick, Math.max(REFRESH_MILLISECONDS, 3 * (performance.now() - began)));
  }

  setTimeout(tick, REFRESH_MILLISECONDS);
}

if (inAirflow) {
  followTheme();
  followMenu();
  addEventListener("click", openInAirflow);
}
addEventListener("click", ignoreSecondClick);
addEventListener("change", refuseLargeFile);
addEventListener("submit", post);
addEventListener("DOMContentLoaded", keepLive);
