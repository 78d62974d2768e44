"""Take the pictures of the web page into the images folder. This needs `chromium` on the PATH."""

import io
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, Page, sync_playwright

import kaos_train

IMAGES = Path(__file__).parent / "images"
HEIGHT, GAP = 740, 24
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
POSITION = {
    "hands": [None, [3, 3, 1, 1, 0, 0, 0, 0], None, None, None],
    "lanes": [1, 0, 2, 3, 4],
    "progress": [11, 8, 5, 17, 10],
    "ticks_left": 7,
}


def new_tab(browser: Browser, width: int, address: str) -> Page:
    tab = browser.new_page(viewport={"width": width, "height": HEIGHT}, reduced_motion="reduce")
    tab.goto(address)
    return tab


def save(file_name: str, *tabs: Page) -> None:
    """Save pictures of the tabs side by side."""
    shots = [Image.open(io.BytesIO(tab.screenshot())) for tab in tabs]
    image, x = Image.new("RGB", (sum(s.width + GAP for s in shots) - GAP, HEIGHT), "white"), 0
    for shot in shots:
        image.paste(shot, (x, 0))
        x += shot.width + GAP
    image.save(IMAGES / file_name, optimize=True)


def shoot_replay(browser: Browser, folder: Path) -> None:
    page = kaos_train.watch(["champion_v2", "timed"] * 2, seed=1, num_players=5)
    page.save_html(folder / "game.html")
    tab = new_tab(browser, 1200, (folder / "game.html").as_uri())
    tab.locator(".found button", has_text="the penalty").last.click()
    save("replay.png", tab)


def shoot_play(browser: Browser, folder: Path) -> None:
    (folder / "start.json").write_text(json.dumps(POSITION))
    options = ["--humans", "2", "--position", "start.json", "--seed", "1", "--no-browser"]
    options += ["--against", "timed", "--against", "collector", "--against", "champion_v2"]
    command = [sys.executable, "-m", "kaos_train", "play", *options]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, encoding="utf-8") as server:
        links = (line.strip() for line in server.stdout or () if line.startswith("http"))
        try:
            tabs = [new_tab(browser, width, next(links)) for width in (1200, 390)]
            for tab in tabs:
                tab.get_by_role("button", name="I am ready").click()
            tabs[1].get_by_text(": 4 ticks left").wait_for()
            tabs[1].locator(".slot").nth(5).click()
            save("play.png", *tabs)
        finally:
            server.terminate()


if __name__ == "__main__":
    with sync_playwright() as driver, tempfile.TemporaryDirectory() as name:
        chromium = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        shoot_replay(chromium, Path(name))
        shoot_play(chromium, Path(name))
