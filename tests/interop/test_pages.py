"""Opens the report, the dashboard and the graphs in headless Chromium."""

import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright
from programs import command, ndtile

# The browser can then reach nothing but this machine.
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
FILE = "<img src=x onerror=alert(1)>\"'&lt;.csv"
COLUMN = "</script><!--<img src=x>"
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


@pytest.fixture
def page(browser: Browser, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Page]:
    """A page that must end with no error, no element that a name made, and no foreign request."""
    monkeypatch.chdir(tmp_path)
    page, faults, messages, requests = browser.new_page(), [], [], []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda message: messages.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    assert not faults
    assert not any("Policy" in message for message in messages)
    assert page.locator("img").count() == 0
    assert all(url.startswith(page.url) for url in requests)
    page.close()


def query(*options: str) -> None:
    Path(FILE).write_text(f"{COLUMN},n\n" + "a,1\nb,2\n" * 1000)
    ndtile("eval", f"t.groupby('{COLUMN}').n.sum()", f"t={FILE}", "-o", "sums.csv", *options)


def coloured_pixels(page: Page, canvas: str) -> int:
    count = """canvas => {
        const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return data.filter((red, at) => at % 4 == 0 && Math.abs(red - data[at + 2]) > 60).length;
    }"""
    return int(page.locator(canvas).evaluate(count))


def test_the_report_shows_the_run(page: Page, tmp_path: Path) -> None:
    np.save("x.npy", np.ones((1024, 1024)))
    options = ["--memory", "4MiB", "--report", "r.html"]
    ndtile("eval", "x + 1", "x=x.npy", "-o", "y.npy", *options)
    page.goto((tmp_path / "r.html").as_uri())
    expect(page.locator("#status")).to_have_text("finished")
    expect(page.locator("#totals")).to_contain_text("of 4 MiBRead8 MiB")
    expect(page.locator("#totals")).to_contain_text("Written8 MiB")
    expect(page.locator("#graph svg")).to_contain_text("y.npy")
    assert all(coloured_pixels(page, it) > 100 for it in ["#stream", "#memory", "#rates"])

    stream = page.locator("#stream")
    whole = stream.screenshot()
    stream.drag_to(stream, source_position={"x": 200, "y": 2}, target_position={"x": 400, "y": 2})
    assert stream.screenshot() != whole
    stream.click(position={"x": 200, "y": 2})
    assert stream.screenshot() == whole


def test_names_stay_text_in_the_report(page: Page, tmp_path: Path) -> None:
    query("--report", "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    expect(page.locator("#stages")).to_contain_text(FILE)
    expect(page.locator("#graph svg")).to_contain_text("</script><!--<img")


def test_names_stay_text_in_the_graphs(page: Page, tmp_path: Path) -> None:
    query("--visualize", "g.svg")
    page.goto((tmp_path / "g.svg").as_uri())
    texts = page.locator("text").all_text_contents()
    assert {"As written", "As planned", FILE, COLUMN} <= set(texts)
    assert page.locator("parsererror, script").count() == 0


def test_the_report_of_a_failure_gives_its_cause(page: Page, tmp_path: Path) -> None:
    arguments = command("eval", f"open('{COLUMN}.npy')", "--report", "r.html")
    assert subprocess.run(arguments, capture_output=True, check=False).returncode == 1
    page.goto((tmp_path / "r.html").as_uri())
    expect(page.locator("#status")).to_have_text("failed")
    expect(page.locator("#failure")).to_contain_text(COLUMN)


def test_the_dashboard_follows_a_run_to_its_interruption(page: Page, tmp_path: Path) -> None:
    name = FILE.replace(".csv", ".npy")
    np.save(name, np.ones(10**5))
    program = "y = (x + random((1000, 10**5), seed=1)).sum().persist(); " * 1000 + "y"
    options = ["-o", "y.npy", "--threads", "1", "--dashboard", "--report", "r.html"]
    arguments = command("eval", program, f"x={name}", *options)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            page.goto(process.stderr.readline().removeprefix("dashboard: ").strip())
            expect(page.locator("#status")).to_have_text("running")
            expect(page.locator("#stages")).to_contain_text(name)
            tasks = page.locator("#totals b").nth(1)
            expect(tasks).not_to_have_text(tasks.inner_text())
            assert coloured_pixels(page, "#stream") > 100
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 130
    expect(page.locator("#status")).to_have_text("disconnected")
    assert '"failure":"interrupted"' in (tmp_path / "r.html").read_text()
