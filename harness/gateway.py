"""The gateway under test, run as a user runs it: the binary, with flags or a settings file."""

import json
import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from harness import tools
from harness.process import LOOPBACK, Process, spawn

ANY_PORT = f"{LOOPBACK}:0"

Settings = Mapping[str, object]


@dataclass(frozen=True)
class Login:
    access_key: str
    secret_key: str


def login_of(user: str) -> Login:
    """The keys that `settings_file` gives this user."""
    return Login(user, f"{user}-secret")


TESTER = login_of("tester")


@dataclass(frozen=True)
class Gateway:
    process: Process
    port: int
    login: Login
    # The certificate that an HTTPS listener's clients trust.
    trust: Path | None = None

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    @property
    def url(self) -> str:
        return f"{'https' if self.trust else 'http'}://{self.address}"

    def for_user(self, user: str) -> "Gateway":
        return replace(self, login=login_of(user))

    def listener(self, position: int, trust: Path | None = None) -> "Gateway":
        """The same gateway, reached at that entry of its `listeners`."""
        return replace(self, port=_announced_port(self.process, position), trust=trust)


def binary(profile: str = "debug") -> Path:
    """`SAKIA_BIN`, or else what Cargo built for this profile."""
    return Path(os.environ.get("SAKIA_BIN") or tools.ROOT / "target" / profile / "sakia").resolve()


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """The caller's environment without its own Sakia and AWS variables, plus `extra`."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("SAKIA_", "AWS_"))
    }
    return inherited | {"AWS_EC2_METADATA_DISABLED": "true"} | dict(extra or {})


def run(
    *arguments: str | Path, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a command of the binary to its end. The caller checks the exit status."""
    command = [binary(), *arguments]
    return subprocess.run(
        command, env=environment(env), capture_output=True, text=True, timeout=60, check=False
    )


def admin(
    url: str, *arguments: str, login: Login = TESTER, **env: str
) -> subprocess.CompletedProcess[str]:
    """Runs `sakia admin` on the controller at `url`."""
    keys = {"SAKIA_ACCESS_KEY": login.access_key, "SAKIA_SECRET_KEY": login.secret_key}
    return run("admin", "--bootstrap-controller", url, *arguments, env=keys | env)


def settings_file(
    folder: Path,
    cluster: Settings,
    gateway: Settings | None = None,
    topics: Settings | None = None,
    users: Mapping[str, Settings] | None = None,
    other_clusters: Mapping[str, Settings] | None = None,
    patterns: Mapping[str, Settings] | None = None,
) -> Path:
    """Writes the settings of a gateway with the cluster `kafka`, and `users` or else `TESTER`.

    `topics` applies to every topic of that cluster, and each of `patterns` to those that it
    matches. A setting of `None` is left out. The state is kept in `folder / "state"`.
    """
    sections = {
        "": {"listeners": [f"S3://{ANY_PORT}"], "state.dir": "state", **(gateway or {})},
        "[clusters.kafka]": cluster,
        '[clusters.kafka.topics."*"]': topics or {},
        **{f'[clusters.kafka.topics."{name}"]': own for name, own in (patterns or {}).items()},
        **{f"[clusters.{name}]": other for name, other in (other_clusters or {}).items()},
    }
    for user, own in (users or {"tester": {}}).items():
        login = login_of(user)
        keys = {"access.key": login.access_key, "secret.key": login.secret_key}
        sections[f"[users.{user}]"] = {**keys, **own}
    lines = []
    for heading, settings in sections.items():
        given = ((name, value) for name, value in settings.items() if value is not None)
        lines += [heading, *(f"{name} = {json.dumps(value)}" for name, value in given)]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "sakia.toml"
    path.write_text("\n".join(lines) + "\n")
    return path


@contextmanager
def start_gateway(
    command: Sequence[str | Path],
    folder: Path,
    env: Mapping[str, str] | None = None,
    login: Login = TESTER,
) -> Iterator[Gateway]:
    """Runs `command` and waits until it says where it listens."""
    with spawn(command, folder, environment(env)) as process:
        yield Gateway(process, _announced_port(process, 0), login)


def _announced_port(process: Process, position: int) -> int:
    announcement = re.compile(r"^Listening on https?://[\d.]+:(\d+)\n", re.MULTILINE)
    ports = process.wait_for(
        lambda: announcement.findall(process.stdout())[position:], "Sakia listens"
    )
    return int(ports[0])
