"""The system's Chromium, headless, and the steps that every visit to the console starts with."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import Browser, Page, sync_playwright

from harness.gateway import Gateway, Login
from harness.wire import Reply, send


@contextmanager
def start_browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium")
    if not chromium:
        raise FileNotFoundError("chromium is not on the PATH")
    # No name resolves, so neither the browser nor a page can reach past loopback.
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[loopback_only])


def sign_in(page: Page, gateway: Gateway, path: str = "", login: Login | None = None) -> None:
    """Opens that page of the console, and signs in by keyboard alone."""
    login = login or gateway.login
    page.goto(f"{gateway.url}/_console/{path}")
    page.get_by_label("Access key").fill(login.access_key)
    page.keyboard.press("Tab")
    page.keyboard.type(login.secret_key)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def post_keys(gateway: Gateway, headers: Mapping[str, str] | None = None) -> Reply:
    """Signs in without a browser."""
    keys = {"access-key": gateway.login.access_key, "secret-key": gateway.login.secret_key}
    return send(gateway, "/_console/", "POST", headers, urlencode(keys).encode())


def cookie_of(gateway: Gateway) -> dict[str, str]:
    return {"Cookie": post_keys(gateway).headers["Set-Cookie"].partition(";")[0]}
