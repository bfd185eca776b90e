"""`sakia demo` needs no Kafka, and real clients read it."""

import signal

from harness.clients import S3, duckdb_on, duckdb_with
from harness.process import eventually
from tests.support import column


def test_every_topic_has_rows_that_duckdb_and_fastavro_read(demo):
    client = S3(demo)
    assert len(client.buckets()) >= 2
    with duckdb_on(demo) as connection:
        for bucket in client.buckets():
            key = client.keys(bucket)[0]
            rows = client.rows(bucket, key)
            assert rows
            count = connection.execute(f"SELECT count(*) FROM read_avro('s3://{bucket}/{key}')")
            assert count.fetchall() == [(len(rows),)]


def test_a_topic_grows(demo):
    client = S3(demo)

    def all_keys():
        return {bucket: column(client.entries(bucket), "Key") for bucket in client.buckets()}

    before = all_keys()
    eventually(lambda: all_keys() != before, "a demo topic to grow", seconds=30)


def test_the_printed_sql_runs(demo):
    demo.process.wait_for(lambda: "# Python" in demo.process.stdout(), "the commands to try")
    printed = demo.process.stdout()
    script = printed[printed.index("-- DuckDB") : printed.index("# Python")]
    with duckdb_with("httpfs", "avro", "iceberg") as connection:
        answers = [
            connection.execute(statement).fetchall() for statement in script.split(";\n")[:-1]
        ]
    _, by_coupon, stock, _, _, by_status = answers
    assert len({(sku, warehouse) for sku, warehouse, on_hand in stock if on_hand > 0}) == 10
    assert sum(row[1] for row in by_coupon) == sum(row[1] for row in by_status) == 30_000


def test_it_prints_commands_to_try_and_stops_on_ctrl_c(demo):
    demo.process.wait_for(lambda: "aws s3" in demo.process.stdout(), "the commands to try")
    assert "demo-secret" in demo.process.stdout()
    assert demo.process.stdout().count(demo.address) > 1
    assert demo.process.stop(signal.SIGINT) == 0
