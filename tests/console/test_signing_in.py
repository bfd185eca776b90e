"""Who gets into the console, and what they see."""

import time
from dataclasses import replace

from playwright.sync_api import expect

from harness.browser import cookie_of, post_keys, sign_in
from harness.gateway import Login
from harness.topic import Record
from harness.wire import send, signed
from tests.support import GUARDED, sasl


def test_kafka_decides_what_a_user_sees(page, secured, serve_users, new_account):
    users = {"good": sasl("reader"), "curious": new_account("DESCRIBE")}
    gateway = serve_users(secured.settings("SASL"), users)
    paths = [
        f"topics/{GUARDED}",
        f"topics/{GUARDED}?text=1",
        f"topics/{GUARDED}?state=current",
        f"topics/{GUARDED}/records/0/1",
        f"topics/{GUARDED}/records/0/1/value",
        f"topics/{GUARDED}/download?partition=0&start=0&end=5&format=avro",
    ]
    for user, status in [("good", 200), ("curious", 403)]:
        cookie = cookie_of(gateway.for_user(user))
        for path in paths:
            assert send(gateway, f"/_console/{path}", headers=cookie).status == status
    sign_in(page, gateway.for_user("curious"))
    expect(page.locator("main")).to_contain_text("Either the cluster is empty")


def test_a_wrong_key_or_cookie_is_a_failed_login(page, serve):
    gateway = serve({"connection.failed.authentication.delay.ms": 300}).gateway
    sign_in(page, gateway, login=Login("tester", "a-wrong-secret"))
    expect(page.get_by_role("alert")).to_contain_text("No user has this access key and secret")
    expect(page.get_by_label("Access key")).to_have_value("tester")
    expect(page.get_by_label("Secret key")).to_be_focused()
    assert "a-wrong-secret" not in page.content() + gateway.process.stderr()

    altered = {"Cookie": cookie_of(gateway)["Cookie"] + "0"}
    for attempt in [
        lambda: post_keys(replace(gateway, login=Login("nobody", "nothing"))),
        lambda: send(gateway, "/_console/", headers=altered),
    ]:
        started, reply = time.monotonic(), attempt()
        assert time.monotonic() - started >= 0.3
        assert (reply.status, reply.headers["Connection"]) == (403, "close")


def test_a_failed_sign_in_signs_no_other_tab_out(page, gateway):
    other = page.context.new_page()
    other.goto(f"{gateway.url}/_console/")
    sign_in(page, gateway)
    other.get_by_label("Access key").fill("nobody")
    other.get_by_label("Secret key").fill("nothing")
    other.keyboard.press("Enter")
    expect(other.get_by_role("alert")).to_be_visible()
    page.reload()
    expect(page.get_by_role("heading")).to_have_text("Topics")


def test_the_cookie_is_guarded(serve_users, cluster_settings, four_listeners, authority):
    plain = serve_users(cluster_settings, gateway=four_listeners)
    attributes = {"HttpOnly", "SameSite=Lax", "Path=/_console/"}
    for gateway, more in [(plain, set()), (plain.listener(2, authority.pem), {"Secure"})]:
        assert set(post_keys(gateway).headers["Set-Cookie"].split("; ")[1:]) == attributes | more
    proxied = post_keys(plain, {"Origin": f"https://{plain.address}"})
    assert "Secure" in proxied.headers["Set-Cookie"]
    elsewhere = post_keys(plain, {"Sec-Fetch-Site": "cross-site"})
    assert (elsewhere.status, elsewhere.headers["Set-Cookie"]) == (403, None)
    assert send(plain, "/", headers=cookie_of(plain)).error == (403, "AccessDenied")
    assert "Sign in" not in send(plain.listener(1), "/_console/").body.decode()


def test_the_cookie_is_secure_behind_a_balancer_that_ends_tls(serve):
    settings = {
        "advertised.listeners": ["S3://lake.example.com:443"],
        "advertised.listener.security.protocol.map": ["S3:SSL"],
    }
    gateway = serve(settings).gateway
    assert "Secure" in post_keys(gateway).headers["Set-Cookie"]


def test_signed_requests_stay_s3(gateway, new_topic):
    new_topic(name="_console").send([Record("not a page")])
    assert b"not a page" in signed(gateway, "/_console/0-0-1.jsonl").body
    assert "_console" in signed(gateway, "/", headers={"Accept": "text/html"}).texts("Name")
