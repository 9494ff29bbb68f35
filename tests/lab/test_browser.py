"""Drive the lab's three views in headless Chromium, and check the numbers that they show."""

import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import numpy as np
import pytest

import gemanrestore as gr

pytestmark = pytest.mark.slow
pytest.importorskip("marimo")
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=180_000)  # a first run compiles

FOUR_STATES = [[0.2, 0.5, 0.2, 0.1], [0.1, 0.6, 0.2, 0.1], [0.3, 0.3, 0.3, 0.1], [0, 0, 0, 1]]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def url(browser, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = tmp_path_factory.mktemp("lab") / "log"
    argv = [sys.executable, "-u", "-m", "gemanrestore", "lab", "--no-browser", "--port", str(port)]
    with log.open("w") as file, subprocess.Popen(argv, stdout=file, stderr=file) as server:
        try:
            for _ in range(1200):
                assert server.poll() is None, log.read_text()
                if match := re.search(r"http://\S+access_token=[\w-]+", log.read_text()):
                    with socket.socket() as client:
                        if client.connect_ex(("127.0.0.1", port)) == 0:
                            break
                time.sleep(0.1)
            yield match[0]
            server.send_signal(signal.SIGINT)
            server.wait(60)
        finally:
            server.kill()
    assert "Traceback" not in log.read_text()


@pytest.fixture(scope="module")
def page(browser, url):
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.set_default_timeout(180_000)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    yield page
    page.close()
    assert all(
        request.startswith((url.partition("?")[0], "data:", "blob:")) for request in requests
    )


def get_statistic(page, name):
    return page.locator(f'[data-number="{name}"]')


def read_statistic(page, name):
    return float(re.search(r"-?[\d.]+", get_statistic(page, name).inner_text())[0])


def get_textbox(page, field):
    return page.locator(f"#{field}-field").get_by_role("textbox")


def get_alert(page, field):
    return page.locator(f"#{field}-field").get_by_role("alert")


def press_slider_key(page, field, key):
    page.locator(f"#{field}-field").get_by_role("slider").press(key)


def test_lab_requires_access_token(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url.partition("?")[0]) as response:
        assert "/auth/login" in response.url


def test_restoration_view_responds_to_controls(page, root, tmp_path):
    page.get_by_role("tab", name="Restoration").click()
    expect(page.get_by_text(re.compile(r"Estimate from [2-9]\d sweeps"))).to_be_visible()
    clean = gr.read_image(root / "images/horse.png")
    error_rate = np.mean(gr.degrade(clean, gr.Flip(0.2), rng=0) != clean)
    expect(get_statistic(page, "noisy")).to_have_text(f"{error_rate:.2%} errors")
    assert read_statistic(page, "estimate") < 1

    press_slider_key(page, "beta", "Home")  # with beta = 0, the estimate tends to the noisy image
    expect(get_statistic(page, "prior")).to_contain_text("β = 0,")
    expect(get_statistic(page, "estimate")).to_have_text(re.compile(r"^2\d\."))

    def upload_file(path):
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Upload").click()
        chooser.value.set_files(path)

    (tmp_path / "broken.png").write_text("not an image")
    upload_file(tmp_path / "broken.png")
    expect(get_alert(page, "image")).to_contain_text("broken.png is not a PNG")
    upload_file(root / "images/shapes.png")
    expect(get_statistic(page, "prior")).to_contain_text("Potts")
    expect(get_alert(page, "image")).to_have_count(0)


def test_chain_view_shows_exact_distributions(page):
    page.get_by_role("tab", name="Finite chain").click()
    for block in (1, 2):
        page.get_by_role("button", name="Run block").click()
        expect(get_statistic(page, "steps")).to_have_text(str(10 * block))
    visits = np.bincount(gr.MarkovChain(FOUR_STATES).simulate(20, start=0, rng=1), minlength=4)
    exact = np.linalg.matrix_power(FOUR_STATES, 20)[0]
    displayed = np.array(page.locator("tbody th, td").all_inner_texts(), float).reshape(4, 5).T
    np.testing.assert_allclose(displayed[1:], [visits, visits / 21, exact, [0, 0, 0, 1]], atol=5e-5)

    get_textbox(page, "steps").fill("many")
    expect(get_alert(page, "steps")).to_contain_text("'many'")
    get_textbox(page, "steps").fill("5")
    expect(get_alert(page, "steps")).to_have_count(0)
    page.get_by_role("button", name="Run block").click()
    expect(get_statistic(page, "steps")).to_have_text("25")
    get_textbox(page, "start").fill("<b>9</b>")
    expect(get_alert(page, "start")).to_contain_text("<b>9</b>")
    get_textbox(page, "start").fill("1")
    get_textbox(page, "matrix").fill("0.5 0.4\n0 1")
    expect(get_alert(page, "matrix")).to_contain_text("0.9")
    get_textbox(page, "matrix").fill("1/2 1/2\n1/4 3/4")
    expect(page.locator("td").last).to_have_text("0.6667")


def test_metropolis_view_responds_to_controls(page):
    page.get_by_role("tab", name="Metropolis-Hastings").click()
    expect(get_statistic(page, "R-hat")).to_have_text(re.compile(r"^1\.00"))
    get_textbox(page, "density").fill("exp(-x^2/2) + open(x)")
    expect(get_alert(page, "density")).to_contain_text("open")
    get_textbox(page, "density").clear()
    page.keyboard.type("exp(-(x - 3)^2/2)", delay=250)  # the field keeps the focus as it redraws
    expect(get_alert(page, "density")).to_have_count(0)
    expect(get_statistic(page, "mean")).to_have_text(re.compile(r"^(2\.9|3)"))
    assert read_statistic(page, "acceptance rate") == pytest.approx(
        2 / np.pi * np.arctan(2), abs=0.015
    )
    assert read_statistic(page, "variance") == pytest.approx(1, abs=0.1)
    press_slider_key(page, "step", "Home")
    expect(get_statistic(page, "acceptance rate")).to_have_text(re.compile(r"^0\.99"))
    assert read_statistic(page, "R-hat") > 1.5
