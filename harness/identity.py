"""A real OpenID provider, and a person who gets a token from it in a browser."""

import base64
import hashlib
import json
import secrets
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit
from urllib.request import HTTPSHandler, ProxyHandler, build_opener

from playwright.sync_api import Page

from harness import tools
from harness.certificates import Authority
from harness.process import LOOPBACK, accepts, spawn

AUDIENCE = "sakia"
CLIENT_ID = "sakia-console"
# It has what a Basic header must encode.
CLIENT_SECRET = "a secret: 100% +"
COMMAND_LINE = "command-line"


@dataclass(frozen=True)
class Provider:
    url: str
    trust: Path

    def token(self, page: Page, person: str, audience: str = AUDIENCE) -> str:
        """An access token, as a command-line tool gets one."""
        verifier = secrets.token_urlsafe(32)
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
        client = {"client_id": COMMAND_LINE, "redirect_uri": f"{self.url}/done"}
        request = {
            "response_type": "code",
            "scope": "openid read",
            "resource": f"urn:{audience}",
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        page.context.clear_cookies()
        page.goto(f"{self.url}/auth?{urlencode(client | request)}")
        say_name(page, person)
        [code] = parse_qs(urlsplit(page.url).query)["code"]
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        tls = HTTPSHandler(context=ssl.create_default_context(cafile=self.trust))
        opener = build_opener(ProxyHandler({}), tls)
        with opener.open(f"{self.url}/token", urlencode(client | form).encode()) as reply:
            token: str = json.load(reply)["access_token"]
        return token


def say_name(page: Page, person: str) -> None:
    """Signs in at the provider's page. An empty name declines."""
    page.get_by_label("Name", exact=True).fill(person)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def issuer_at(port: int) -> str:
    return f"https://{LOOPBACK}:{port}"


@contextmanager
def start_provider(
    folder: Path,
    port: int,
    authority: Authority,
    groups: Mapping[str, Sequence[str]],
    redirect_uri: str,
    token_seconds: int = 600,
) -> Iterator[Provider]:
    """`groups` are by person, and `redirect_uri` is the console's."""
    issuer = issuer_at(port)
    console = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
    tool = {"client_id": COMMAND_LINE, "token_endpoint_auth_method": "none"}
    settings = {
        "issuer": issuer,
        "pem": str(authority.issue("provider").pem()),
        "clients": [
            {**console, "redirect_uris": [redirect_uri]},
            {**tool, "redirect_uris": [f"{issuer}/done"]},
        ],
        "groups": groups,
        "tokenSeconds": token_seconds,
    }
    with spawn(["node", tools.identity_provider(), json.dumps(settings)], folder) as process:
        process.wait_for(lambda: accepts(port), "the provider listens")
        yield Provider(issuer, authority.pem)
