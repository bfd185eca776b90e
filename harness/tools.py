"""Installs what the tests and the benchmark run, under `target/tools`.

Each tool is a folder, stamped with a digest of its inputs and made under a file lock, so runs
that share the folder install it once. This module runs before the virtual environment exists,
and so imports only the standard library: `python3 -m harness.tools [TOOL...]`.
"""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = (ROOT / "target" / "tools").resolve()
MAVEN_PROJECTS = ROOT / "harness" / "maven"


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Keeps every other process that asks for `name` waiting."""
    TOOLS.mkdir(parents=True, exist_ok=True)
    with (TOOLS / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def installed(
    name: str, inputs: list[Path], make: Callable[[Path], None], *, in_place: bool = False
) -> Path:
    """Returns the folder `name`, which `make` fills again whenever an input file has changed.

    The folder is emptied first, unless `make` can update it `in_place`.
    """
    folder = TOOLS / name
    stamp = folder / ".stamp"
    digest = hashlib.sha256(b"\0".join(path.read_bytes() for path in inputs)).hexdigest()
    with locked(name):
        if not stamp.exists() or stamp.read_text() != digest:
            print(f"Preparing target/tools/{name}", file=sys.stderr, flush=True)
            stamp.unlink(missing_ok=True)
            if not in_place:
                shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(exist_ok=True)
            make(folder)
            stamp.write_text(digest)
    return folder


def venv() -> Path:
    """The Python environment of `requirements.txt`."""
    return _python("venv", ROOT / "requirements.txt")


def clickhouse() -> Path:
    """A Python that has chdb, which is too large for every run to install."""
    return (
        _python("clickhouse", ROOT / "harness" / "requirements-clickhouse.txt") / "bin" / "python"
    )


def daft() -> Path:
    """A Python that has Daft."""
    return _python("daft", ROOT / "harness" / "requirements-daft.txt") / "bin" / "python"


def kafka(version: str | None = None) -> Path:
    """The folder of Apache Kafka's jars: of `version`, `SAKIA_KAFKA_VERSION` or else the POM's."""
    version = version or os.environ.get("SAKIA_KAFKA_VERSION")
    if version and not re.fullmatch(r"\d+\.\d+\.\d+", version):
        raise ValueError(f"SAKIA_KAFKA_VERSION is {version!r}; give a release such as 3.9.1")
    return _dependencies("kafka", version)


def kafka_major(version: str | None = None) -> int:
    """The first number of that Kafka's version."""
    [jar] = kafka(version).glob("kafka-clients-*.jar")
    return int(jar.name.removeprefix("kafka-clients-").partition(".")[0])


def broker_plugin(name: str, version: str | None = None) -> Path:
    """The folder of the class that `harness/NAME.java` adds to that Kafka."""
    source, jars = ROOT / "harness" / f"{name}.java", kafka(version)
    command = ["javac", "-proc:none", "-cp", f"{jars}/*", str(source), "-d"]

    def make(folder: Path) -> None:
        subprocess.run([*command, str(folder)], check=True)

    return installed(f"{jars.parent.parent.name}-{name}", [source], make)


def serializers(maker: str) -> Path:
    """The folder of the jars of `apicurio-2`, `apicurio-3` or `glue`."""
    return _dependencies(maker)


def debezium() -> Path:
    """The folder of the jars of Kafka Connect and of Debezium's connector for PostgreSQL."""
    return _dependencies("debezium")


def iceberg_sink() -> Path:
    """The folder of the jars of Kafka Connect and of Apache Iceberg's sink."""
    return _dependencies("iceberg-sink")


def minio() -> Path:
    """MinIO's server."""
    return _conda("minio")


def maturin() -> Path:
    return _python("maturin", ROOT / "harness" / "requirements-maturin.txt") / "bin" / "maturin"


def helm() -> Path:
    return _conda("helm")


def analytics() -> Path:
    """The folder of the programs of a Python that has pandas, dbt and PySpark."""
    return _python("analytics", ROOT / "harness" / "requirements-analytics.txt") / "bin"


def kfake() -> Path:
    """franz-go's broker, as a program."""
    project = ROOT / "harness" / "kfake"

    def make(folder: Path) -> None:
        subprocess.run(["go", "build", "-buildvcs=false", "-o", folder], cwd=project, check=True)

    return installed("kfake", sorted(project.iterdir()), make) / "kfake"


def identity_provider() -> Path:
    """The script of an OpenID provider, beside its packages."""
    project = ROOT / "harness" / "oidc"

    def make(folder: Path) -> None:
        shutil.copytree(project, folder, dirs_exist_ok=True)
        subprocess.run(["npm", "ci", "--silent", "--ignore-scripts"], cwd=folder, check=True)

    return installed("oidc", sorted(project.iterdir()), make) / "server.js"


def registry() -> Path:
    """The schema registry's runnable jar."""
    return _maven("registry", "package") / "target" / "registry-0-runner.jar"


def spark() -> Path:
    """The folder of Apache Spark's jars."""
    return _dependencies("spark")


def spark_connectors() -> Path:
    """The folder of the jars that give that Spark Iceberg and `s3a://`."""
    return _dependencies("spark-connectors")


def spark_3_5() -> Path:
    """The folder of the jars of Spark 3.5 and Iceberg 1.9."""
    return _dependencies("spark-3.5")


def trino() -> Path:
    """The folder in which Trino's server and its Iceberg plug-in are unpacked."""
    archives = _dependencies("trino")

    def make(folder: Path) -> None:
        # Maven would turn hard links into empty files, and `shutil` skips jars with `..` in a name.
        with tarfile.open(next(archives.glob("*.tar.gz"))) as server:
            server.extractall(folder, filter="data")
        with zipfile.ZipFile(next(archives.glob("*.zip"))) as plugin:
            plugin.extractall(folder)

    return installed("trino-unpacked", [MAVEN_PROJECTS / "trino" / "pom.xml"], make)


def _python(name: str, requirements: Path) -> Path:
    """A virtual environment, updated without breaking a run that uses it."""

    def make(folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [str(folder / "bin" / "python"), "-m", "pip"]
        subprocess.run([*pip, "install", "--quiet", "-r", requirements], check=True)

    return installed(name, [requirements], make, in_place=True)


def _conda(name: str) -> Path:
    """The program of that name, from the conda-forge packages in `harness/conda-NAME.txt`."""
    packages = ROOT / "harness" / f"conda-{name}.txt"

    def make(folder: Path) -> None:
        create = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge"]
        subprocess.run([*create, "--file", packages, "--prefix", folder / "env"], check=True)

    return installed(name, [packages], make) / "env" / "bin" / name


def _dependencies(name: str, version: str | None = None) -> Path:
    return _maven(name, "dependency:copy-dependencies", version) / "target" / "dependency"


def _maven(name: str, goal: str, version: str | None = None) -> Path:
    """A `version` replaces the POM's property `NAME.version`, and gets a folder of its own."""
    project = MAVEN_PROJECTS / name
    properties = [f"-D{name}.version={version}"] if version else []

    def make(folder: Path) -> None:
        shutil.copytree(project, folder, dirs_exist_ok=True)
        # Given as the global settings, so that a mirror in the user's own settings still applies.
        settings = MAVEN_PROJECTS / "settings.xml"
        command = ["mvn", "--batch-mode", "--quiet", "--global-settings", str(settings), goal]
        subprocess.run([*command, *properties], cwd=folder, check=True)

    inputs = sorted(path for path in project.rglob("*") if path.is_file())
    return installed(f"{name}-{version}" if version else name, inputs, make)


def main(names: list[str]) -> None:
    installers = {"venv": venv, "kafka": kafka, "registry": registry}
    with ThreadPoolExecutor() as pool:
        # One after the other, because Maven does not lock its local repository.
        jars = pool.submit(lambda: [installers[name]() for name in names if name != "venv"])
        if "venv" in names:
            venv()
        jars.result()


if __name__ == "__main__":
    main(sys.argv[1:])
