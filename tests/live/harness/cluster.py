"""A real kube-apiserver with its etcd, from conda-forge, on loopback. It has no node, so no pod ever runs."""

import json
import secrets
import subprocess
from pathlib import Path
from typing import Any

from . import Lab, wait_until
from .conda import conda_create
from .locking import locked
from .paths import CACHE
from .web import free_ports

ETCD = "3.4.16"
KUBECTL = "1.34.3"


def _program(package: str, version: str, name: str) -> Path:
    """The first use installs it."""
    prefix = CACHE / "conda" / f"{package}-{version}"
    with locked(prefix.parent / f"{package}.lock"):
        if not (prefix / "bin" / name).exists():
            conda_create(prefix, package, version)
    return prefix / "bin" / name


class Cluster:
    """The lab ends its processes."""

    def __init__(self, lab: Lab, version: str) -> None:
        etcd = _program("etcd", ETCD, "etcd")
        server = _program("kubernetes-server", version, "kube-apiserver")
        self._kubectl = _program("kubernetes-client", KUBECTL, "kubectl")
        self._folder = folder = lab.new_folder("cluster")
        store_port, peer_port, port = free_ports(3)
        store, peer = f"http://127.0.0.1:{store_port}", f"http://127.0.0.1:{peer_port}"
        lab.spawn([etcd, f"--data-dir={folder}/etcd", f"--listen-client-urls={store}",
                   f"--advertise-client-urls={store}", f"--listen-peer-urls={peer}",
                   f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}"],
                  env={"ETCD_UNSUPPORTED_ARCH": "arm64"})
        self._write_identities(port)
        self._server = lab.spawn([
            server, f"--etcd-servers={store}", "--bind-address=127.0.0.1", f"--secure-port={port}",
            "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            f"--tls-cert-file={folder}/cert", f"--tls-private-key-file={folder}/key", "--authorization-mode=RBAC",
            f"--token-auth-file={folder}/tokens", "--service-account-issuer=https://127.0.0.1",
            f"--service-account-key-file={folder}/key", f"--service-account-signing-key-file={folder}/key"])
        wait_until(self._is_ready, "the API server", timeout=300, interval=1)

    def kubectl(self, *arguments: object, given: Any = None, check: bool = True) -> subprocess.CompletedProcess:
        """`given` goes to its input, as JSON."""
        result = subprocess.run([self._kubectl, f"--kubeconfig={self._folder}/kubeconfig", *map(str, arguments)],
                                input=json.dumps(given), env={"HOME": str(self._folder)}, capture_output=True,
                                text=True, timeout=120, check=False)
        assert not check or result.returncode == 0, f"{arguments}:\n{result.stderr}"
        return result

    def new_namespace(self, level: str) -> str:
        """One that enforces a Pod Security level, and warns of workloads that miss it. Returns kubectl's flag."""
        name = f"{level}-{secrets.token_hex(4)}"
        labels = {f"pod-security.kubernetes.io/{mode}": level for mode in ("enforce", "warn")}
        self.kubectl("create", "-f", "-", given={"apiVersion": "v1", "kind": "List", "items": [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}},
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": name}}]})
        return f"--namespace={name}"

    def _write_identities(self, port: int) -> None:
        folder, token = self._folder, secrets.token_hex(16)
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-addext",
                        "subjectAltName=IP:127.0.0.1", "-keyout", folder / "key", "-out", folder / "cert"],
                       check=True, capture_output=True)
        (folder / "tokens").write_text(f"{token},test,test,system:masters\n")
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(folder / "cert")}
        (folder / "kubeconfig").write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}], "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}))

    def _is_ready(self) -> bool:
        self._server.assert_running()
        return self.kubectl("get", "--raw=/readyz", check=False).returncode == 0
