"""What a job is given, and the gateway that most jobs start."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from bench.data.form import Form
from bench.data.library import Dataset, Library
from bench.data.lineitem import AVRO_ITEMS
from harness.gateway import Gateway, Settings, binary, settings_file, start_gateway
from harness.kafka import Kafka
from harness.registry import Registry
from harness.secured import SecuredKafka
from harness.spark import Spark


@dataclass(frozen=True)
class Workload:
    library: Library
    registry: Registry
    scale: float
    # The run's one session, which the first call installs and starts.
    spark: Callable[[], Spark]
    # Likewise, the broker with many logins.
    secured: Callable[[], SecuredKafka]

    @property
    def kafka(self) -> Kafka:
        return self.library.kafka

    def dataset(self, form: Form = AVRO_ITEMS, times: float = 1) -> Dataset:
        return self.library.dataset(form, self.scale * times)


def serve_workload(
    workload: Workload,
    folder: Path,
    settings: Settings | None = None,
    cluster: Settings | None = None,
    topics: Mapping[str, Settings] | None = None,
) -> AbstractContextManager[Gateway]:
    """A gateway with an empty state folder, and default settings but for those given."""
    servers = {
        "bootstrap.servers": workload.kafka.bootstrap,
        "schema.registry.url": workload.registry.url,
    }
    config = settings_file(folder, {**servers, **(cluster or {})}, settings, patterns=topics)
    return start_gateway([binary("release"), "serve", "--config", config], folder)
