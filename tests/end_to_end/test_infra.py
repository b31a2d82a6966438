"""The deployment files, by their tools' own checkers. None of this builds or runs a container."""

import json
import os
import re
import shutil
import subprocess

import httpx
import pytest
import trustme
import yaml

from infra.local.cluster import Cluster
from infra.local.programs import ROOT, free_port, tool
from tests.support.servers import installed
from wastelens.client import Client
from wastelens.client.channels import bearer
from wastelens.runtime import metrics
from wastelens.runtime.settings import Settings

INFRA = ROOT / "infra"


def checked(program, *arguments, **environment):
    with installed():
        command = [tool(program), *arguments]
    result = subprocess.run(
        command, cwd=INFRA, env=os.environ | environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def unknown_settings(text):
    known = {name.upper() for name in Settings.model_fields} | {"KEY"}
    return set(re.findall(r"WASTELENS_(\w+)", text)) - known


def test_the_dockerfile():
    assert checked("checkers/bin/hadolint", "Dockerfile") == ""


@pytest.mark.parametrize("overlays", [[], ["tls", "gpu"]])
def test_compose(overlays):
    files = ["--file=compose.yaml", *(f"--file=compose.{name}.yaml" for name in overlays)]
    secrets = dict.fromkeys(("WASTELENS_SERVICE_KEY", "POSTGRES_PASSWORD", "MINIO_PASSWORD"), "x")
    text = checked(
        "programs/bin/docker-compose", *files, "config", "--format=json", TLS_DIR="/tls", **secrets
    )
    assert unknown_settings(text) == set()
    ports = [port for one in json.loads(text)["services"].values() for port in one.get("ports", [])]
    assert [port.get("host_ip") for port in ports] == [None if overlays else "127.0.0.1"] * 2


@pytest.mark.parametrize("overlay", ["base", "gpu"])
def test_kubernetes(tmp_path, overlay):
    text = checked("programs/bin/kustomize", "build", f"kubernetes/{overlay}")
    (tmp_path / "all.yaml").write_text(text)
    checked("checkers/bin/kubernetes-validate", "--strict", tmp_path / "all.yaml")
    assert unknown_settings(text) == set()
    resources = list(yaml.safe_load_all(text))
    scaled = [one["spec"].get("scaleTargetRef") for one in resources if "spec" in one]
    for one in (one for one in resources if one["kind"] in ("Deployment", "StatefulSet")):
        pod = one["spec"]["template"]["spec"]
        assert {
            "apiVersion": "apps/v1",
            "kind": one["kind"],
            "name": one["metadata"]["name"],
        } in scaled
        assert pod["securityContext"]["runAsNonRoot"]
        assert {"readinessProbe", "livenessProbe", "resources"} <= pod["containers"][0].keys()


@pytest.mark.parametrize(("upstreams", "servers"), [("compose", "plain"), ("kubernetes", "tls")])
def test_nginx(tmp_path, upstreams, servers):
    folder = shutil.copytree(INFRA / "nginx", tmp_path / "wastelens")
    (tmp_path / "tls").mkdir()
    trustme.CA().issue_cert("a").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "tls/tls.crt"
    )
    shutil.copy(tmp_path / "tls/tls.crt", tmp_path / "tls/tls.key")
    text = "".join((folder / f"{name}.conf").read_text() for name in (upstreams, servers))
    # The check looks its name server up and binds its ports.
    text = re.sub(r"resolver \S+", "resolver 127.0.0.1", text)
    text = re.sub(r"listen \d+", lambda _: f"listen 127.0.0.1:{free_port()}", text)
    (tmp_path / "conf.d").mkdir()
    (tmp_path / "conf.d/all.conf").write_text(text)
    main = (folder / "nginx.conf").read_text().replace("/tmp/", f"{tmp_path}/")
    (tmp_path / "nginx.conf").write_text(f"user root; {main}")
    checked("programs/bin/nginx", "-t", "-e", "stderr", "-c", tmp_path / "nginx.conf")


def test_alert_rules():
    promtool = "prometheus/usr/bin/promtool"
    checked(promtool, "check", "config", "--syntax-only", "prometheus/prometheus.yml")
    checked(promtool, "check", "rules", "prometheus/alerts.yml")
    checked(promtool, "test", "rules", "prometheus/alerts.test.yml")
    ours = {one.describe()[0].name for name, one in vars(metrics).items() if name.isupper()}
    used = re.findall(r"wastelens_\w+", (INFRA / "prometheus/alerts.yml").read_text())
    assert {re.sub("_total$|_bucket$", "", name) for name in used} <= ours


def test_the_local_cluster_counts_a_retry_on_another_replica_once(tmp_path, battery):
    with (
        installed(),
        Cluster(tmp_path) as cluster,
        Client(cluster.address, key=cluster.service_key) as admin,
    ):
        keys = [admin.add_device(name) for name in ("bin-1", "bin-2")]
        for replica in ("detection-1", "detection-2"):
            with Client(cluster.services[replica].address, key=keys[0]) as device:
                assert not device.detect(battery, request_id="1").degraded
        url, headers = f"{cluster.url}/v1/detect?request_id=1", dict(bearer(keys[1]))
        assert httpx.post(url, content=battery, headers=headers, trust_env=False).is_success
        for replica in ("detection-1", "detection-2"):
            cluster.services[replica].stop()  # which empties its outbox
        assert admin.composition().picture_count == 2
