"""nginx as a load balancer, or as a file server."""

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from harness.gateway import Gateway
from harness.process import LOOPBACK, Process, accepts, spawn

# One process, so that killing it leaves no worker behind.
CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    {temporary_folders}
    {upstream}
    server {{
        {listen}
        location / {{ {location} }}
    }}
}}
"""

# Signatures cover the Host header, so it is passed on unchanged. The only POST asks for a token,
# and is safe to send twice.
BALANCING = """
    proxy_pass http://gateways;
    proxy_http_version 1.1;
    proxy_set_header Host $http_host;
    proxy_buffering off;
    proxy_next_upstream error timeout non_idempotent;
"""

# nginx creates each at start, by default where only root may.
TEMPORARY_FOLDERS = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]


def start_nginx(
    folder: Path,
    port: int,
    gateways: Sequence[Gateway],
    *,
    by_path: bool = False,
    pem: Path | None = None,
) -> AbstractContextManager[Process]:
    """Spreads the requests to `port` over `gateways`. Its `stderr` names each one that fails.

    With the `pem` file of a key and its certificate, it ends TLS.
    """
    servers = " ".join(f"server {gateway.address};" for gateway in gateways)
    method = "hash $uri consistent;" if by_path else ""
    return _run(folder, port, BALANCING, f"upstream gateways {{ {method} {servers} }}", pem)


def serve_files(folder: Path, port: int, root: Path) -> AbstractContextManager[Process]:
    return _run(folder, port, f"root {json.dumps(str(root))}; sendfile on; tcp_nopush on;")


@contextmanager
def _run(
    folder: Path, port: int, location: str, upstream: str = "", pem: Path | None = None
) -> Iterator[Process]:
    folder.mkdir(parents=True)
    tls = (
        f" ssl; ssl_certificate {json.dumps(str(pem))}; ssl_certificate_key {json.dumps(str(pem))}"
    )
    config = CONFIG.format(
        temporary_folders=" ".join(f"{name}_temp_path {name};" for name in TEMPORARY_FOLDERS),
        upstream=upstream,
        location=location,
        listen=f"listen {LOOPBACK}:{port}{tls if pem else ''};",
    )
    (folder / "nginx.conf").write_text(config)
    options = ["-e", "stderr", "-g", "error_log stderr;", "-c", "nginx.conf"]
    with spawn(["nginx", "-p", folder, *options], folder) as process:
        process.wait_for(lambda: accepts(port), "nginx listens")
        yield process
