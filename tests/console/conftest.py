from functools import cache

import pytest
from playwright.sync_api import sync_playwright

from tests.console.desk import PATIENCE_MS, Desk
from tests.serving import in_thread

FIREFOX = {
    # The panel would take the keyboard away from the page.
    "browser.download.alwaysOpenPanel": False,
    # The rest save CPU.
    "browser.translations.enable": False,
    "dom.ipc.processCount": 1,
    "dom.ipc.processPrelaunch.enabled": False,
    "extensions.formautofill.addresses.supported": "off",
    "extensions.formautofill.creditCards.supported": "off",
    "fission.autostart": False,
    "layout.frame_rate": 10,
    "places.history.enabled": False,
    "ui.caretBlinkTime": 0,
    "ui.prefersReducedMotion": 1,
}


def pytest_generate_tests(metafunc):
    """Every test runs in both browsers. The main ones run on other setups too."""
    if "desk" in metafunc.fixturenames:
        others = [
            each for mark in metafunc.definition.iter_markers("also_on") for each in mark.args
        ]
        runs = [*(("chromium", each) for each in ["sqlite", *others]), ("firefox", "sqlite")]
        metafunc.parametrize(("engine", "setup"), runs)


@pytest.fixture(scope="package")
def tab_of(request, program, tmp_path_factory):
    """One tab of a browser serves all tests."""

    @cache
    def launch(engine):
        downloads = tmp_path_factory.mktemp("downloads")
        if engine == "chromium":
            options = {"executable_path": request.getfixturevalue("chromium")}
        else:
            # This channel drives a stock Firefox, over WebDriver BiDi.
            options = {"executable_path": program("firefox-esr", "firefox")}
            options |= {"channel": "moz-firefox", "firefox_user_prefs": FIREFOX}
        browser = playwright[engine].launch(downloads_path=downloads, **options)
        context = browser.new_context(timezone_id="Asia/Kolkata", locale="en-GB")
        context.set_default_timeout(PATIENCE_MS)
        return context.new_page(), downloads

    with sync_playwright() as playwright:
        yield launch


@pytest.fixture
def api(data, request, setup):
    settings = {"model": "fast", "device": "cpu", "keep_crops": setup != "no_crops"}
    if setup == "postgres":
        settings["database_url"] = request.getfixturevalue("new_database")()
    with in_thread(data, **settings) as api:
        yield api


@pytest.fixture
def desk(tab_of, engine, api, setup):
    with Desk(*tab_of(engine), api, keeps_crops=setup != "no_crops") as desk:
        yield desk
