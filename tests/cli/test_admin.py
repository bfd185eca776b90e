"""`sakia admin` asks its bootstrap address where the controller is, and then goes there."""

import json
from dataclasses import replace

import pytest

from harness.gateway import ANY_PORT, Login, admin, login_of, run
from harness.process import LOOPBACK, free_port
from harness.proxy import Fault, broken, proxy
from tests.support import NO_BROKER, get_guarded

USERS = {"tester": {"admin": True}, "ordinary": {}}


@pytest.fixture
def forward():
    """A forwarded port. The proxy holds it, so the gateway could not bind it."""
    with proxy(free_port()) as relay:
        yield relay


@pytest.fixture
def gateway(serve_users, forward):
    settings = {
        "listeners": [f"S3://{ANY_PORT}", f"CONTROL://{LOOPBACK}:{forward.target_port}"],
        "advertised.listeners": ["S3://lake.invalid:9000", f"CONTROL://{LOOPBACK}:{forward.port}"],
        "controller.listener.names": ["CONTROL"],
        "request.timeout.ms": 300,
    }
    return serve_users(NO_BROKER, USERS, settings)


def test_describe_works_through_a_forwarded_port(gateway, forward):
    forwarded = replace(gateway.listener(1), port=forward.port).url
    result = admin(forwarded, "describe")
    assert result.returncode == 0, result.stderr
    cluster = json.loads(result.stdout)
    assert cluster["controller"] == forwarded
    assert cluster["listeners"]["S3"] == "http://lake.invalid:9000"


def test_later_requests_go_to_the_advertised_address(gateway, forward):
    with proxy(gateway.listener(1).port) as bootstrap:
        result = admin(f"http://{LOOPBACK}:{bootstrap.port}", "log-level", "debug")
    assert result.returncode == 0, result.stderr
    assert b"GET /v1/cluster" in b"".join(bootstrap.heard)
    assert b"PUT" not in b"".join(bootstrap.heard)
    assert b"PUT /v1/log-level" in b"".join(forward.heard)


def test_a_log_level_takes_effect_at_once(gateway):
    def logged_at(level):
        assert admin(gateway.listener(1).url, "log-level", level).returncode == 0
        before = gateway.process.stderr()
        # There is no broker, and each attempt to reach one is logged at the debug level.
        assert get_guarded(gateway).status == 503
        return gateway.process.stderr().removeprefix(before)

    assert "DEBUG" in logged_at("debug")
    assert "DEBUG" not in logged_at("error")


def test_an_unreachable_advertised_address_is_named(gateway, forward):
    with broken([forward], Fault()):
        result = admin(gateway.listener(1).url, "log-level", "debug")
    assert result.returncode > 0
    assert f"{LOOPBACK}:{forward.port}" in result.stderr
    assert "advertised.listeners" in result.stderr


def test_each_mistake_is_explained(gateway):
    controller = gateway.listener(1).url
    results = {
        "SAKIA_SECRET_KEY": admin(controller, "describe", login=Login("tester", "guess")),
        "admin": admin(controller, "describe", login=login_of("ordinary")),
        "SAKIA_ACCESS_KEY": run("admin", "--bootstrap-controller", controller, "describe"),
        "controller": admin(gateway.url, "describe"),
        "debug": admin(controller, "log-level", "loud"),
    }
    for hint, result in results.items():
        assert result.returncode > 0, hint
        assert hint in result.stderr
        assert result.stdout == ""


def test_https_is_verified(serve_users, four_listeners, authority):
    controller = serve_users(NO_BROKER, USERS, four_listeners).listener(3, authority.pem).url
    trusting = admin(controller, "describe", SSL_CERT_FILE=str(authority.pem))
    assert json.loads(trusting.stdout)["controller"] == controller
    wary = admin(controller, "describe")
    assert wary.returncode > 0
    assert "certificate" in wary.stderr
