"""The wheel installs and runs where there is no Rust."""

import subprocess
import sys

import pytest

from harness import tools
from harness.clients import S3
from harness.gateway import ANY_PORT, Login, start_gateway


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_the_demo_runs_from_a_fresh_environment(tmp_path):
    build = [tools.maturin(), "build", "--release", "--out", tmp_path]
    subprocess.run(build, cwd=tools.ROOT, check=True)
    [wheel] = tmp_path.glob("sakia-*-py3-none-manylinux*.whl")

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    only_venv = {"PATH": str(tmp_path / "venv" / "bin")}
    subprocess.run(["pip", "install", "--no-index", wheel], env=only_venv, check=True)
    command, login = ["sakia", "demo", "--listen", ANY_PORT], Login("demo", "demo-secret")
    with start_gateway(command, tmp_path / "demo", only_venv, login) as demo:
        assert len(S3(demo).rows("orders", "0-0-10.parquet")) == 10
