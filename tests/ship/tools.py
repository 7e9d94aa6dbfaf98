"""Real Helm, and a release of the chart on the lab cluster."""

import json
from pathlib import Path

import pytest

from support.fairlead import BINARY, ROOT
from support.peers import TOOLS
from support.process import Process, run
from support.waiting import wait_until
from tests.lab import objects

BUILD = BINARY.parent
CHART = ROOT / "deploy/helm/fairlead"
HELM = TOOLS / "helm/bin/helm"


def output_of(*command, **options) -> str:
    result = run(command, text=True, timeout=150, **options)
    assert result.returncode == 0, f"{command}:\n{result.stdout}{result.stderr}"
    return result.stdout


def version() -> str:
    return output_of(BINARY, "--version").split()[1]


def helm_program() -> Path:
    if not HELM.exists():
        pytest.skip("Helm comes from conda-forge, which needs micromamba on PATH")
    return HELM


def is_ready(pod) -> bool:
    return any(each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", []))


def echo_backend(namespace: str) -> list[objects.Object]:
    """A pod of our image, and the Service `echo`."""
    container = {"name": "echo", "image": f"localhost/fairlead:{version()}", "args": ["echo", "--listen=:8080"]}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 1}
    ports = [{"name": "http", "port": 80, "targetPort": 8080}]
    return [
        objects.make("Pod", namespace, "echo", {"labels": {"app": "echo"}}, spec=spec),
        objects.make("Service", namespace, "echo", spec={"selector": {"app": "echo"}, "ports": ports}),
    ]


class Release:
    name = "fairlead"

    def __init__(self, lab, api, namespace: str, directory: Path):
        self.namespace, self._lab, self._api, self._directory = namespace, lab, api, directory
        self._environment = {"KUBECONFIG": str(lab.admin_kubeconfig), "HOME": str(directory)}

    def helm(self, *arguments) -> str:
        return output_of(helm_program(), *arguments, "--namespace", self.namespace, env=self._environment)

    def apply(self, values: dict) -> None:
        """Installs or upgrades. Its class is named after its namespace, since other tests have the default one."""
        path = self._directory / "values.json"
        path.write_text(json.dumps({"ingressClass": {"name": self.namespace}} | values))
        self.helm("upgrade", "--install", self.name, CHART, "--values", path, "--wait", "--timeout=120s")

    def pods(self, component="gateway") -> dict[str, objects.Object]:
        found = self._api.items("Pod", self.namespace, f"labelSelector=app.kubernetes.io/component%3D{component}")
        return {pod["metadata"]["name"]: pod for pod in found}

    def get(self, kind: str, name: str = name) -> objects.Object:
        return self._api.get(objects.make(kind, self.namespace, name))

    def address(self, service: str = name) -> str:
        return self.get("Service", service)["spec"]["clusterIP"]

    def follow_log(self, pod: str) -> Process:
        command = [self._lab.kubectl, "logs", "--follow", "--namespace", self.namespace, pod]
        return Process(command, self._directory, env=self._environment)

    def wait_for_leader(self, among) -> None:
        def holder():
            return self.get("Lease")["spec"].get("holderIdentity", "").rpartition("_")[0]

        wait_until(lambda: holder() in among, f"one of {list(among)} to hold the Lease")
