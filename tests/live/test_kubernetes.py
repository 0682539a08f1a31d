"""The manifests, before real API servers, in the versions and at the Pod Security levels that the docs name."""

import json
import re
import shlex

import pytest
import yaml

from harness import ROOT, Lab
from harness.cluster import Cluster
from harness.manual import examples

pytestmark = pytest.mark.large

PAGE = (ROOT / "docs/deployment.md").read_text()
NEEDS = {name: (version, level) for name, version, level in
         re.findall(r"^\| \[`([\w-]+\.yaml)`\].* \| (1\.\d+) \| `(\w+)` \|$", PAGE, re.M)}
MANIFESTS = sorted(path.name for path in (ROOT / "kubernetes").glob("*.yaml"))
LEVELS = ["privileged", "baseline", "restricted"]
STRICT = ["--validate=strict", "--warnings-as-errors"]


@pytest.fixture(scope="module", params=["1.29.4", "1.30.3", "1.34.3"])
def cluster(request):
    with Lab(verbose=True) as lab:
        started = Cluster(lab, request.param)
        started.version = request.param
        yield started


def pod_of(manifest):
    template = yaml.safe_load((ROOT / "kubernetes" / manifest).read_text())["spec"]["template"]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one", **template["metadata"]},
            "spec": template["spec"]}


@pytest.mark.parametrize("manifest", MANIFESTS)
def test_a_manifest_is_admitted_just_where_the_docs_say(cluster, manifest):
    oldest, level = NEEDS[manifest]
    namespace = cluster.new_namespace(level)
    is_too_old = cluster.version < oldest
    applied = cluster.kubectl("apply", namespace, *STRICT, "-f", ROOT / "kubernetes" / manifest, check=not is_too_old)
    if is_too_old:
        assert applied.returncode != 0 and re.search(r'unknown field ".*appArmorProfile"', applied.stderr)
        return
    cluster.kubectl("create", namespace, *STRICT, "-f", "-", given=pod_of(manifest))
    for stricter in LEVELS[LEVELS.index(level) + 1:]:
        refused = cluster.kubectl("create", cluster.new_namespace(stricter), "-f", "-", given=pod_of(manifest),
                                  check=False)
        assert refused.returncode != 0 and f'violates PodSecurity "{stricter}' in refused.stderr
        assert all(cause in refused.stderr for cause in ("hostPID", "hostPath", "SYS_PTRACE", "seccompProfile"))


@pytest.mark.parametrize("manifest", [name for name in MANIFESTS if name.startswith("sidecar")])
def test_a_sidecar_gives_the_kubelet_no_reason_to_stop_its_pod(cluster, manifest):
    """As the server has stored it, with its defaults, and without the fields that it does not support."""
    created = cluster.kubectl("create", cluster.new_namespace("restricted"), "-f", "-", "-o", "json",
                              given=pod_of(manifest))
    pod = json.loads(created.stdout)["spec"]
    (ours,) = pod["initContainers"]
    assert ours["restartPolicy"] == "Always" and "--supervise" in ours["args"]
    assert not [field for field in ours if field.endswith("Probe") or field == "lifecycle"]
    for volume in pod["volumes"]:
        assert volume.get("secret", {"optional": True}).get("optional") and not volume.get("emptyDir")


def test_the_documented_ephemeral_container_joins_a_restricted_pod(cluster):
    namespace = cluster.new_namespace("restricted")
    pod = pod_of("sidecar.yaml")
    pod["metadata"]["name"] = "shop-7d9f"
    del pod["spec"]["initContainers"]
    cluster.kubectl("create", namespace, *STRICT, "-f", "-", given=pod)
    words = shlex.split(re.search(r"^kubectl (debug .*)$", PAGE.replace("\\\n", ""), re.M)[1])
    words = [word for word in words if word != "-it"]  # there is no node to attach to

    lax = [word.replace("=restricted", "=general") for word in words]
    assert "violates PodSecurity" in cluster.kubectl(namespace, *lax, check=False).stderr
    cluster.kubectl(namespace, *words)
    stored = json.loads(cluster.kubectl("get", namespace, "pod/shop-7d9f", "-o", "json").stdout)
    (ours,) = stored["spec"]["ephemeralContainers"]
    assert (ours["targetContainerName"], ours["command"][:2]) == ("shop", ["dotprof", "record"])


def test_the_documented_commands_install_the_daemonset(cluster):
    (block,) = [example.lines for example in examples() if example.lines[0] == "kubectl create namespace dotprof"]
    *installing, _, _ = block  # exec and port-forward need a kubelet
    for line in installing:
        words = shlex.split(line.replace(" kubernetes/", f" {ROOT}/kubernetes/"))[1:]
        applied = cluster.kubectl(*words, check=cluster.version >= NEEDS["daemonset.yaml"][0] or "apply" not in words)
    if applied.returncode == 0:
        stored = json.loads(cluster.kubectl("-n", "dotprof", "get", "daemonset/dotprof", "-o", "json").stdout)
        (secret,) = [volume["secret"] for volume in stored["spec"]["template"]["spec"]["volumes"] if "secret" in volume]
        assert "token" in cluster.kubectl("-n", "dotprof", "describe", "secret", secret["secretName"]).stdout
