"""What the chart renders, with no cluster."""

import re

import pytest

from ship.tools import CHART, helm_program, output_of, version
from support.fairlead import ROOT
from support.process import run

yaml = pytest.importorskip("yaml")
pytestmark = pytest.mark.ship


def render(*flags) -> dict[str, dict]:
    documents = yaml.safe_load_all(output_of(helm_program(), "template", "fairlead", CHART, *flags))
    return {f"{item['kind']}/{item['metadata']['name']}": item for item in documents if item}


def arguments_in(rendered) -> list[str]:
    return rendered["Deployment/fairlead"]["spec"]["template"]["spec"]["containers"][0]["args"]


def resources_in(role) -> set[str]:
    return {resource for rule in role["rules"] for resource in rule["resources"]}


def test_defaults_render_and_grant_only_what_ingress_needs():
    output_of(helm_program(), "lint", "--strict", CHART)
    rendered = render()
    kinds = "ClusterRole ClusterRoleBinding ConfigMap Deployment IngressClass Lease PodDisruptionBudget Role"
    assert sorted(item["kind"] for item in rendered.values()) == f"{kinds} RoleBinding Service ServiceAccount".split()
    needed = "ingressclasses ingresses ingresses/status endpointslices services secrets configmaps events"
    assert resources_in(rendered["ClusterRole/fairlead:default"]) == set(needed.split())
    assert rendered["Deployment/fairlead"]["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] == 3600


def test_named_namespaces_leave_the_cluster_role_only_the_classes():
    rendered = render("--set=watchNamespaces={shop}")
    assert resources_in(rendered["ClusterRole/fairlead:default"]) == {"ingressclasses"}
    assert rendered["Role/fairlead:default"]["metadata"]["namespace"] == "shop"
    assert "secrets" not in resources_in(rendered["Role/fairlead"])


def test_a_configmap_that_may_be_anothers_is_not_rendered_over():
    assert "ConfigMap/theirs" not in render("--set=configMapName=theirs")
    assert render("--set=configMapName=ours,config.hsts=false")["ConfigMap/ours"]["data"] == {"hsts": "false"}


def test_the_pods_security_context_goes_over_the_defaults():
    pod = render("--set=podSecurityContext.runAsNonRoot=false")["Deployment/fairlead"]["spec"]["template"]["spec"]
    assert pod["securityContext"]["runAsNonRoot"] is False
    assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}


def test_backends_are_told_the_services_ports():
    def public_ports(*flags):
        return [each for each in arguments_in(render(*flags)) if each.startswith("--public-")]

    assert public_ports() == ["--public-port=80", "--public-tls-port=443"]
    assert public_ports("--set=service.http.port=0,service.https.port=4443") == ["--public-tls-port=4443"]


def test_a_load_balancer_may_end_tls():
    ports = render("--set=service.https.targetPort=http")["Service/fairlead"]["spec"]["ports"]
    assert {port["port"]: port["targetPort"] for port in ports} == {80: "http", 443: "http"}


def test_one_file_takes_the_names_of_ingress_nginx():
    rendered = render("--namespace=ingress-nginx", "--values", CHART / "values-ingress-nginx.yaml")
    assert rendered["IngressClass/nginx"]["spec"] == {"controller": "k8s.io/ingress-nginx"}
    assert [port["name"] for port in rendered["Service/ingress-nginx-controller"]["spec"]["ports"]] == ["http", "https"]
    own = "ingress-nginx/ingress-nginx-controller"
    assert {"--ingress-class=nginx", f"--configmap={own}", f"--publish-service={own}"} <= set(arguments_in(rendered))


def test_the_autoscaler_owns_the_count_and_the_monitor_finds_the_admin_port():
    rendered = render("--set=autoscaling.enabled=true,serviceMonitor.enabled=true")
    assert "replicas" not in rendered["Deployment/fairlead"]["spec"]
    assert rendered["HorizontalPodAutoscaler/fairlead"]["spec"]["scaleTargetRef"]["name"] == "fairlead"
    wanted = rendered["ServiceMonitor/fairlead-metrics"]["spec"]["selector"]["matchLabels"].items()
    services = [item for item in rendered.values() if item["kind"] == "Service"]
    (found,) = [service for service in services if wanted <= service["metadata"]["labels"].items()]
    assert (found["spec"]["clusterIP"], found["spec"]["ports"][0]["port"]) == ("None", 9901)


def test_settings_stay_as_they_were_written(tmp_path):
    (tmp_path / "values.yaml").write_text('config: {size: 10000000, flag: true, text: "a: \\"b\\"\\n# c"}')
    data = render("--values", tmp_path / "values.yaml")["ConfigMap/fairlead"]["data"]
    assert data == {"size": "10000000", "flag": "true", "text": 'a: "b"\n# c'}


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("replicaCount=3", "replicaCount"),
        ("tunnels.enabled=maybe", "enabled"),
        ("tcp.8443=shop/db:5432", "port 8443 is one of the pod's own"),
        ("shutdown.graceSeconds=6", "at least 5 more"),
    ],
)
def test_bad_values_are_refused(setting, complaint):
    result = run([helm_program(), "template", CHART, "--set", setting], text=True)
    assert result.returncode == 1
    assert complaint in result.stderr


def test_whatever_names_the_image_has_the_version_of_the_program():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version()
    texts = [path.read_text() for pattern in ("deploy/**/*.yaml", "docs/**/*.md") for path in ROOT.glob(pattern)]
    assert set(re.findall(r"/fairlead:([\w.]+)", "".join(texts))) == {version()}
