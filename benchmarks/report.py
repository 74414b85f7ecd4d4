"""How long a model's report takes to open: python -m benchmarks.report MODEL.onnx"""

from __future__ import annotations

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

import conrod

# The second frame starts once the first, with the whole page in it, has been drawn.
DRAWN = """() => new Promise((done) =>
    requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now() / 1000))))"""


def seconds_to_open(browser: Browser, file: Path) -> float:
    """From the start of navigation, in a new context that has nothing cached."""
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(file.as_uri())
        seconds = float(page.evaluate(DRAWN))
        if page.locator("body.ready .box").count() == 0:
            raise RuntimeError("the page did not draw its graph")
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = Path(folder, "report.html")
        conrod.report(arguments.model, file)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        times = [seconds_to_open(browser, file) for _ in range(arguments.rounds)]
        print(
            f"{file.stat().st_size / 1e6:.1f} MB in Chromium {browser.version}: "
            f"median {statistics.median(times):.2f} s, slowest {max(times):.2f} s"
        )


if __name__ == "__main__":
    main()
