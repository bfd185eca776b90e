"""A user's `topics` narrow what Kafka would allow."""

from harness.clients import S3
from harness.gateway import run, settings_file
from harness.iceberg import LATEST, NAMESPACE, ROOT, Rest, pyiceberg_on
from harness.process import eventually
from harness.wire import signed
from tests.iceberg.support import NO_SUCH_TABLE, bucket_and_key, files_of, refusal
from tests.support import DENIED, GUARDED, assert_reads, get_guarded, numbered, sasl

NO_SUCH_BUCKET = (404, "NoSuchBucket")


def test_other_topics_do_not_exist_by_any_route(serve_users, cluster_settings, new_topic):
    for name in ("sales.orders", "Staff.salaries"):
        new_topic(name=name).send(numbered(range(3)))
    everyone = serve_users(cluster_settings, {"tester": {}, "analyst": {"topics": ["sales.*"]}})
    cached = files_of(pyiceberg_on(everyone).load_table((NAMESPACE, "Staff.salaries")))
    analyst = everyone.for_user("analyst")

    assert S3(analyst).buckets() == ["sales.orders"]
    assert pyiceberg_on(analyst).list_tables(NAMESPACE) == [(NAMESPACE, "sales.orders")]
    assert len(S3(analyst).rows("sales.orders", "0-0-3.avro")) == 3
    for bucket, key in [("Staff.salaries", "0-0-3.avro"), *map(bucket_and_key, cached)]:
        assert signed(everyone, f"/{bucket}/{key}").status == 200
        assert signed(analyst, f"/{bucket}/{key}").error == NO_SUCH_BUCKET
    for namespace in (NAMESPACE, LATEST):
        for name in ("Staff.salaries", "staff.salaries", bucket):
            reply = Rest(analyst).send(f"{ROOT}/namespaces/{namespace}/tables/{name}")
            assert refusal(reply) == NO_SUCH_TABLE


def test_kafka_still_has_the_last_word(secured, serve_users, new_account):
    login = new_account("DESCRIBE") | {"topics": [GUARDED]}
    assert get_guarded(serve_users(secured.settings("SASL"), {"tester": login})).error == DENIED


def test_a_change_applies_and_check_names_patterns_that_leave_nothing(
    secured, serve_users, tmp_path
):
    cluster = secured.settings("SASL") | sasl("reader")
    gateway = serve_users(cluster)
    assert_reads(gateway)
    config = settings_file(tmp_path, cluster, users={"tester": {"topics": GUARDED.upper()}})
    eventually(lambda: get_guarded(gateway).status == 404, "the reload", seconds=10)
    assert "matches this user's `topics`" in run("check", "--config", config).stdout
