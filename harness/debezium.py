"""PostgreSQL on loopback, and Debezium in a Kafka Connect worker that captures its tables."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
from psycopg.rows import DictRow, dict_row

from harness import tools
from harness.connect import start_connect
from harness.kafka import Kafka
from harness.process import LOOPBACK, Process, free_port, spawn

Database = psycopg.Connection[DictRow]


@contextmanager
def start_postgres() -> Iterator[Database]:
    """An empty server, of the installation that `pg_config` names."""
    programs = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
    # It refuses to run as root, and no other user may enter pytest's folders.
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()
    with TemporaryDirectory() as name:
        home = Path(name)
        if user:
            shutil.chown(home, user)
        set_up = ["--username=sakia", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        initdb = [str(programs / "initdb"), *set_up, "data"]
        subprocess.run(initdb, cwd=home, user=user, check=True, stdout=subprocess.DEVNULL)
        options = ["-h", LOOPBACK, "-p", str(port), "-k", "", "--wal_level=logical", "--fsync=off"]
        with spawn([programs / "postgres", "-D", "data", *options], home, user=user) as server:
            server.wait_for(lambda: "ready to accept" in server.stderr(), "PostgreSQL listens")
            address = f"postgresql://sakia@{LOOPBACK}:{port}/postgres"
            try:
                with psycopg.connect(address, autocommit=True, row_factory=dict_row) as database:
                    yield database
            finally:
                # Its children would outlive a kill.
                server.stop(signal.SIGQUIT)


@contextmanager
def start_debezium(
    folder: Path, kafka: Kafka, database: Database, connectors: Mapping[str, Mapping[str, str]]
) -> Iterator[Process]:
    """Each connector's name is the prefix of its topics, and its settings add to the defaults."""
    with start_connect(folder, kafka, tools.debezium()) as connect:
        for name, settings in connectors.items():
            defaults = {
                "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
                "database.hostname": LOOPBACK,
                "database.port": str(database.info.port),
                "database.user": database.info.user,
                "database.dbname": database.info.dbname,
                "plugin.name": "pgoutput",
                "topic.prefix": name,
                "slot.name": name,
                "publication.name": name,
            }
            connect.add(name, {**defaults, **settings})
        yield connect.process
