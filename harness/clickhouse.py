"""ClickHouse, as chdb in a Python of its own, with a gateway's catalog attached as `lake`."""

import subprocess
from typing import Any

import pyarrow.ipc

from harness import tools
from harness.clients import Row
from harness.engine import isolated_environment
from harness.gateway import Gateway

# Runs each argument as a statement, and writes out the result of the last.
PROGRAM = """
import sys
from chdb.session import Session

with Session() as session:
    for statement in sys.argv[1:]:
        result = session.query(statement, "ArrowStream")
    sys.stdout.buffer.write(result.bytes())
"""

# Stands in for `clickhouse local`, which chdb has within it: it runs the statements on its input.
LOCAL = """
import sys
from chdb.session import Session

with Session() as session:
    print(session.query(sys.stdin.read(), "TabSeparated"))
"""


class ClickHouseError(Exception):
    """A statement failed."""


class ClickHouse:
    def __init__(self, gateway: Gateway) -> None:
        self._python = tools.clickhouse()
        self._set_up = [
            # Arrow's text must be UTF-8, and a ClickHouse `String` need not be.
            "SET output_format_arrow_string_as_string = 0",
            "SET session_timezone = 'UTC'",
            "SET allow_database_iceberg = 1",
            f"CREATE DATABASE lake ENGINE = DataLakeCatalog('{gateway.url}/iceberg/v1')"
            " SETTINGS catalog_type = 'rest', warehouse = 'lake',"
            f" catalog_credential = '{gateway.login.access_key}:{gateway.login.secret_key}'",
        ]

    def sql(self, *statements: str) -> list[Row]:
        """Runs the statements in a new session, and gives the rows of the last.

        A `String` is text if it is UTF-8, and else bytes.
        """
        command = [str(self._python), "-c", PROGRAM, *self._set_up, *statements]
        result = subprocess.run(
            command, env=isolated_environment(), capture_output=True, check=False
        )
        if result.returncode != 0:
            raise ClickHouseError(result.stderr.decode(errors="replace")[-4000:])
        table = pyarrow.ipc.open_stream(result.stdout).read_all()
        return [_with_text(row) for row in table.to_pylist(maps_as_pydicts="strict")]


def _with_text(value: Any) -> Any:
    match value:
        case dict():
            return {_with_text(key): _with_text(item) for key, item in value.items()}
        case list():
            return [_with_text(item) for item in value]
        case bytes():
            try:
                return value.decode()
            except UnicodeDecodeError:
                return value
    return value
