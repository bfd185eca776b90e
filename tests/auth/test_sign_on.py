"""Single sign-on, against a real OpenID provider and in a real browser."""

import base64
import json
import time
from dataclasses import replace

import duckdb
import pytest
from playwright.sync_api import expect
from pyiceberg.catalog.rest import RestCatalog

from harness.clients import S3, duckdb_rows, duckdb_with
from harness.gateway import Login, binary, run, settings_file, start_gateway
from harness.iceberg import EXTENSIONS, TABLES, ask_for_token, bearer, catalog_url, json_of
from harness.identity import AUDIENCE, CLIENT_ID, CLIENT_SECRET, issuer_at, say_name, start_provider
from harness.process import LOOPBACK, eventually, free_port
from harness.wire import send, signed
from tests.iceberg.conftest import dead_end
from tests.iceberg.support import NOT_AUTHORIZED, by_pyiceberg, refusal

__all__ = ["dead_end"]

ANA = "auth0|ana müller"
GROUPS = {ANA: ["staff", "analysts"], "bo": ["staff"], "guest": ["visitors"]}
GROUP = {"access.key": None, "secret.key": "a-group-needs-32-characters-or-more"}
USERS = {
    "analysts": GROUP | {"oidc.group": "analysts", 'columns."*".hidden': ["item"]},
    "staff": GROUP | {"oidc.group": "staff"},
}
DELAY_SECONDS = 0.3


@pytest.fixture(scope="module")
def provider_port():
    return free_port()


@pytest.fixture(scope="module")
def config(tmp_path_factory, cluster_settings, provider_port):
    settings = {
        "oidc.issuer.url": issuer_at(provider_port),
        "oidc.audience": AUDIENCE,
        "oidc.client.id": CLIENT_ID,
        "oidc.client.secret": CLIENT_SECRET,
        "connection.failed.authentication.delay.ms": int(DELAY_SECONDS * 1000),
    }
    return settings_file(
        tmp_path_factory.mktemp("sign-on"), cluster_settings, settings, None, USERS
    )


@pytest.fixture(scope="module")
def trust(authority):
    return {"SSL_CERT_FILE": str(authority.pem)}


@pytest.fixture(scope="module")
def gateway(config, trust):
    """It starts before the provider does."""
    command = [binary(), "serve", "--config", config, "--log-format", "json"]
    with start_gateway(command, config.parent, trust) as gateway:
        yield gateway


@pytest.fixture
def start(tmp_path, provider_port, authority, gateway):
    """Starts the provider, each time with a new key."""
    back = f"{gateway.url}/_console/signed-on"
    return lambda **more: start_provider(tmp_path, provider_port, authority, GROUPS, back, **more)


@pytest.fixture
def provider(start):
    with start() as provider:
        yield provider


def load(gateway, token):
    return send(gateway, f"{TABLES}/orders", headers=bearer(token))


def claims_of(token):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


def logged(gateway, reply):
    """The user and the person of a request's line in the access log."""
    events = map(json.loads, gateway.process.stderr().splitlines())
    wanted = ("sakia::access", reply.headers["x-amz-request-id"])
    [event] = [it for it in events if (it["target"], it.get("id")) == wanted]
    return event["user"], event.get("subject")


def sign_on(page, gateway, person, path=""):
    page.goto(f"{gateway.url}/_console/{path}")
    page.get_by_role("link", name="Use single sign-on").click()
    say_name(page, person)


def test_engines_read_as_the_first_user_of_a_persons_groups(page, gateway, provider, orders):
    rows = by_pyiceberg(
        RestCatalog("lake", uri=catalog_url(gateway), token=provider.token(page, "bo")), "orders"
    )
    assert (len(rows), "item" in rows[0]) == (750, True)
    token = provider.token(page, ANA)
    with duckdb_with(*EXTENSIONS) as lake:
        lake.execute("SET GLOBAL s3_endpoint = ?", [gateway.address])
        address, login = map(duckdb.ConstantExpression, (catalog_url(gateway), token))
        lake.execute(f"ATTACH '' AS lake (TYPE iceberg, ENDPOINT {address}, TOKEN {login})")
        rows = duckdb_rows(lake, "FROM lake.kafka.orders")
    assert (len(rows), "item" in rows[0]) == (750, False)
    assert token.rpartition(".")[2] not in gateway.process.stderr()


def test_vended_keys_name_the_person_and_end_with_the_token(page, gateway, start, orders):
    with start(token_seconds=15) as provider:
        token = provider.token(page, ANA)
        loaded = load(gateway, token)
    keys = json_of(loaded)["config"]
    assert int(keys["s3.session-token-expires-at-ms"]) == claims_of(token)["exp"] * 1000
    holder = replace(gateway, login=Login(keys["s3.access-key-id"], keys["s3.secret-access-key"]))
    read = signed(holder, "/orders/0-0-1.jsonl")
    assert read.status == 200
    assert logged(gateway, loaded) == logged(gateway, read) == ("analysts", ANA)
    exchange = {
        "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
        "subject_token": token,
    }
    assert ask_for_token(gateway, exchange).status == 400

    eventually(lambda: time.time() > claims_of(token)["exp"], "the token to expire")
    assert signed(holder, "/orders/0-0-1.jsonl").error == (403, "ExpiredToken")
    assert b"expired" in load(gateway, token).body


def test_each_refusal_says_why_and_is_delayed(page, gateway, provider, orders):
    header, _, signature = provider.token(page, "guest").split(".")
    for token, why in [
        (provider.token(page, ANA, audience="other"), "another service"),
        (provider.token(page, "guest"), "None of your groups"),
        (provider.token(page, "stranger"), "oidc.groups.claim"),
        (f"{header}.{provider.token(page, ANA).split('.')[1]}.{signature}", "not signed"),
    ]:
        started, reply = time.monotonic(), load(gateway, token)
        assert time.monotonic() - started >= DELAY_SECONDS
        assert (refusal(reply), reply.headers["Connection"]) == (NOT_AUTHORIZED, "close")
        assert why in reply.body.decode()
    with pytest.raises(Exception, match="InvalidAccessKeyId"):
        S3(gateway.for_user("analysts")).buckets()


def test_a_new_key_counts_at_once_and_the_old_one_no_more(page, gateway, start, orders):
    with start() as provider:
        old = provider.token(page, ANA)
        assert load(gateway, old).status == 200
    assert load(gateway, old).status == 200
    with start() as provider:
        assert load(gateway, provider.token(page, ANA)).status == 200
        assert refusal(load(gateway, old)) == NOT_AUTHORIZED
    assert load(gateway, old).status == 503


def test_a_shared_address_opens_after_signing_on(page, gateway, provider, orders):
    path = "topics/orders?partition=1&offset=7"
    sign_on(page, gateway, ANA, path)
    assert page.url == f"{gateway.url}/_console/{path}"
    expect(page.get_by_role("banner")).to_contain_text(f"{ANA} as analysts")
    expect(page.locator("#records")).to_contain_text("1007")
    assert "item-" not in page.content()
    names = {cookie["name"] for cookie in page.context.cookies() if "sakia" in cookie["name"]}
    assert names == {"sakia_session"}


@pytest.mark.parametrize(
    ("person", "why"), [("", "has not let you in"), ("guest", "None of your groups")]
)
def test_the_console_says_why_someone_is_not_let_in(page, gateway, provider, person, why):
    sign_on(page, gateway, person)
    expect(page.get_by_role("alert")).to_contain_text(why)


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(page, gateway, provider):
    answers = []
    page.on("request", lambda it: "/signed-on" in it.url and answers.append(it.url))
    page.goto(f"{gateway.url}/_console/sign-on?then=//{LOOPBACK}:1/")
    [attempt] = [it for it in page.context.cookies() if it["name"].startswith("sakia_sign_on")]
    say_name(page, "bo")
    assert page.url == f"{gateway.url}/_console/"

    target = answers[0].removeprefix(gateway.url)
    own = {"Cookie": f"{attempt['name']}={attempt['value']}"}
    for headers, why in [({}, "has not begun"), (own, "does not accept")]:
        reply = send(gateway, target, headers=headers)
        assert (reply.status, why in reply.body.decode()) == (403, True)
        assert "sakia_session" not in str(reply.headers)


def test_check_asks_the_provider(config, start, trust, orders):
    with start():
        assert "it publishes its keys" in run("check", "--config", config, env=trust).stdout
        assert "FAULT    it gave no answer" in run("check", "--config", config).stdout
