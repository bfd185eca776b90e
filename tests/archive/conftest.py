"""MinIO, and the catalog's clients on a gateway that archives the topics named `kept-*` there."""

import itertools

import pytest

from harness.gateway import binary, settings_file, start_gateway
from harness.metrics import WITH_CONTROLLER
from harness.minio import archive_in, start_minio
from tests.archive.support import ADMIN, ARCHIVED, Folder, Prefix
from tests.iceberg.conftest import catalog, clickhouse, dead_end, lake, spark, spark_3_5, trino
from tests.support import WIDTH

__all__ = ["catalog", "clickhouse", "dead_end", "lake", "spark", "spark_3_5", "trino"]

NUMBERS = itertools.count()


@pytest.fixture(scope="package")
def minio(tmp_path_factory):
    with start_minio(tmp_path_factory.mktemp("minio")) as minio:
        yield minio


@pytest.fixture(scope="package")
def gateway(tmp_path_factory, cluster_settings, minio):
    folder = tmp_path_factory.mktemp("archiving")
    cluster, topics = cluster_settings | archive_in(minio, "shared"), {"object.offsets": WIDTH}
    # One sample names a schema that the registry lacks, and waits this long for it.
    topics["index.refresh.ms"] = 2000
    config = settings_file(
        folder, cluster, WITH_CONTROLLER, topics, ADMIN, patterns={"kept-*": ARCHIVED}
    )
    with start_gateway([binary(), "serve", "--config", config], folder) as gateway:
        yield gateway


@pytest.fixture(scope="package")
def kept_topic(new_topic):
    """Creates a topic that the shared gateway archives."""
    return lambda **options: new_topic(name=f"kept-{next(NUMBERS)}", **options)


@pytest.fixture
def prefix(minio):
    return Prefix(minio, f"own-{next(NUMBERS):03}")


@pytest.fixture(params=["MinIO", "folder"])
def place(request, prefix, tmp_path):
    """An empty archive of each kind in turn."""
    return prefix if request.param == "MinIO" else Folder(tmp_path / "archive")


@pytest.fixture
def archiving(tmp_path, launch, cluster_settings):
    """Starts a gateway with an empty state folder, which archives that one topic."""

    def start(topic, cluster, settings=None, gateway=None):
        config = settings_file(
            tmp_path / f"home-{next(NUMBERS)}",
            cluster_settings | cluster,
            WITH_CONTROLLER | (gateway or {}),
            {"object.offsets": WIDTH},
            ADMIN,
            patterns={topic.name: ARCHIVED | (settings or {})},
        )
        return launch("serve", "--config", config)

    return start
