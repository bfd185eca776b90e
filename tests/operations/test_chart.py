"""The Helm chart passes Helm's checks, and a gateway runs on what it renders."""

import json
import subprocess

import pytest
import yaml

from harness import tools
from harness.clients import S3
from harness.gateway import ANY_PORT, TESTER
from harness.iceberg import Rest
from harness.wire import send


@pytest.fixture
def values(cluster_settings, new_topic):
    index = new_topic(config={"cleanup.policy": "compact"})
    # Helm would write a number of this size as 1e+06.
    own = {"index.topic": index.name, "topics": {"ord*": {"object.offsets": 1_000_000}}}
    keys = {"access.key": TESTER.access_key, "secret.key": "${file:/etc/sakia/secrets/tester}"}
    return {
        "image": "sakia",
        "secret": "keys",
        "advertised": {"scheme": "https", "host": "lake.invalid", "port": 8443},
        "clusters": {"kafka": cluster_settings | own},
        "users": {"tester": keys},
    }


def helm(folder, values, *arguments):
    (folder / "values.json").write_text(json.dumps(values))
    command = [tools.helm(), *arguments, tools.ROOT / "chart", "--values", "values.json"]
    env = {"HOME": str(folder)}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def test_a_gateway_runs_on_the_rendered_settings(values, orders, launch, tmp_path):
    linted = helm(tmp_path, values, "lint", "--strict")
    assert linted.returncode == 0, linted.stdout
    rendered = helm(tmp_path, values, "template", "lake").stdout
    by_kind = {it["kind"]: it for it in yaml.safe_load_all(rendered)}
    [container] = by_kind["StatefulSet"]["spec"]["template"]["spec"]["containers"]

    def here(text):
        return text.replace("/etc/sakia", str(tmp_path)).replace("/var/lib/sakia", str(tmp_path))

    files = {"settings": by_kind["ConfigMap"]["data"], "secrets": {"tester": TESTER.secret_key}}
    for mount in container["volumeMounts"]:
        for name, text in files.pop(mount["name"], {}).items():
            path = tmp_path / here(mount["mountPath"]) / name
            path.parent.mkdir(exist_ok=True)
            path.write_text(here(text))
    ports = ["--listen", ANY_PORT, "--controller-listen", ANY_PORT]
    gateway = launch(*map(here, container["args"]), *ports)

    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert send(gateway.listener(1), container[probe]["httpGet"]["path"]).status == 200
    assert S3(gateway).keys(orders.name) == [f"{number}-0-250.avro" for number in range(3)]
    assert Rest(gateway).load(orders.name)["config"]["s3.endpoint"] == "https://lake.invalid:8443/"


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"clusters": {"kafka": {"bootstrap.servers": "b:1"}}}, "set index.topic"),
        ({"users": {}}, "set users"),
        ({"settings": {"max": {"connections": 5}}}, "max is nested"),
        ({"advertised": {"host": "lake", "scheme": "tls"}}, "http or https"),
    ],
    ids=str,
)
def test_what_would_not_work_is_refused(values, tmp_path, change, advice):
    assert advice in helm(tmp_path, values | change, "template", "lake").stderr
