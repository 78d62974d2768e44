"""A real Chromium for tests, and a person who plays by the page's buttons."""

import contextlib
import re
import shutil
import time

import pytest

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is in the dev extra")
expect = playwright.expect
expect.set_options(timeout=60_000)

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
QUIET += " --disable-component-update --disable-sync"
PHONE = {"viewport": {"width": 390, "height": 750}, "has_touch": True}
needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")


@contextlib.contextmanager
def chromium():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=QUIET.split())


@contextlib.contextmanager
def open_tab(browser, **options):
    """A tab whose scripts must not fail. `asked` has the addresses that it requested."""
    tab, errors = browser.new_context(**options).new_page(), []
    tab.asked = set()
    tab.set_default_timeout(60_000)
    tab.on("request", lambda request: tab.asked.add(request.url.partition("#")[0]))
    tab.on("console", lambda message: errors.append(message.text))
    tab.on("pageerror", lambda error: errors.append(str(error)))
    yield tab
    tab.context.close()
    assert [error for error in errors if "WebSocket connection" not in error] == []


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True)


def fits_its_width(tab):
    return tab.evaluate("document.documentElement.scrollWidth") == tab.viewport_size["width"]


def play_to_the_end(*tabs):
    """Answer calls, take bonuses and spin, until every tab shows the result."""
    wanted = re.compile(r"^(Answer the call|Send$|Skip$|Go$|Take the bonus|Spin strong, clockwise)")
    deadline = time.monotonic() + 300
    while not all(tab.locator(".result h2").is_visible() for tab in tabs):
        assert time.monotonic() < deadline
        for tab in tabs:
            buttons = tab.get_by_role("button", name=wanted, disabled=False)
            for each in reversed(buttons.element_handles()):  # the calls come before Send
                with contextlib.suppress(playwright.TimeoutError):  # the game has moved on
                    each.click(timeout=500)
            assert fits_its_width(tab)
