"""What can be known of the manifests without running them."""

import copy
import json
import re
import tomllib
from importlib.metadata import version

import jsonschema
import kubernetes_validate
import pytest

from tests.k8s.manifests import (
    ROOT,
    get_container,
    get_pod_labels,
    get_pod_templates,
    get_resources,
    get_service_endpoints,
    get_single_resource,
    matches_selector,
    parse_yaml,
    render_resources,
    resolve_port,
    select_pods,
)

pytestmark = pytest.mark.slow

OLDEST, NEWEST = "1.30", "1.37"
CUSTOM = {
    "RayCluster": "ray.io_rayclusters.yaml",
    "ServiceMonitor": "monitoring.coreos.com_servicemonitors.yaml",
    "PrometheusRule": "monitoring.coreos.com_prometheusrules.yaml",
}
RAY = ("head", "stations", "training")
PODS = ("redis", "gateway", "backup", *RAY)
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def forbid_extra_keys(schema):
    """As published, the schemas let misspelt keys pass."""
    if isinstance(schema, list):
        return list(map(forbid_extra_keys, schema))
    if not isinstance(schema, dict):
        return schema
    nested = {key: forbid_extra_keys(value) for key, value in schema.items()}
    return {"additionalProperties": False} | nested if "properties" in schema else nested


def add_misspelt_key(resource):
    """Return a copy with an unknown key in the first entry of the first list in its spec."""
    invalid = copy.deepcopy(resource)
    nested = next(value for value in invalid["spec"].values() if isinstance(value, list))[0]
    nested["replicsa"] = 1
    return invalid


@pytest.mark.parametrize("kubernetes", [OLDEST, NEWEST])
def test_built_in_kinds_match_their_schemas(kubernetes):
    for resource in render_resources():
        if resource["kind"] not in CUSTOM:
            kubernetes_validate.validate(resource, kubernetes, strict=True)
    with pytest.raises(kubernetes_validate.ValidationError, match="replicsa"):
        kubernetes_validate.validate(add_misspelt_key(get_resources("Service")["roadice"]), kubernetes, strict=True)


@pytest.mark.parametrize("kind", CUSTOM)
def test_custom_kinds_match_their_schemas(kind, shared):
    [definition] = parse_yaml((shared / "data/crds" / CUSTOM[kind]).read_text())
    resource, spec = get_single_resource(kind), definition["spec"]
    versions = {f"{spec['group']}/{served['name']}": served for served in spec["versions"]}
    validator = jsonschema.Draft7Validator(
        forbid_extra_keys(versions[resource["apiVersion"]]["schema"]["openAPIV3Schema"])
    )
    assert [f"{error.json_path}: {error.message}" for error in validator.iter_errors(resource)] == []
    assert not validator.is_valid(add_misspelt_key(resource))


@pytest.mark.parametrize("pod", PODS)
def test_pods_meet_the_restricted_security_standard(pod):
    spec = get_pod_templates()[pod]["spec"]
    assert (
        spec["securityContext"].items() >= {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}.items()
    )
    assert get_container(pod)["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    assert (spec["automountServiceAccountToken"], spec["enableServiceLinks"]) == (False, False)
    assert "memory" in get_container(pod)["resources"]["limits"]


def test_one_image_runs_everywhere_at_the_versions_that_are_tested():
    [image] = {get_container(pod)["image"] for pod in PODS if pod != "redis"}
    assert image.endswith(f"/roadice:{PROJECT['project']['version']}")
    assert get_single_resource("RayCluster")["spec"]["rayVersion"] == version("ray")


def test_the_image_has_the_pods_user_and_all_of_the_source():
    [user] = re.findall(r"^USER (.+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    contexts = [get_pod_templates()[pod]["spec"]["securityContext"] for pod in PODS if pod != "redis"]
    assert {f"{context['runAsUser']}:{context['runAsGroup']}" for context in contexts} == {user}
    expected = {directory.partition("/")[0] for directory in PROJECT["tool"]["setuptools"]["package-dir"].values()}
    expected |= {
        PROJECT["project"]["readme"],
        *PROJECT["project"]["license-files"],
        "pyproject.toml",
        "requirements.lock",
    }
    assert set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)) == expected


def test_disruption_budget_keeps_a_gateway_during_a_drain():
    budget = get_single_resource("PodDisruptionBudget")["spec"]
    assert select_pods(budget["selector"]) == {"gateway"}
    assert get_single_resource("Deployment")["spec"]["replicas"] > budget["maxUnavailable"]


@pytest.mark.parametrize("pod", [pod for pod in PODS if pod != "backup"])
def test_pods_leave_a_failed_node_within_30_seconds(pod):
    timeouts_s = {item["key"]: item["tolerationSeconds"] for item in get_pod_templates()[pod]["spec"]["tolerations"]}
    assert timeouts_s == {"node.kubernetes.io/not-ready": 30, "node.kubernetes.io/unreachable": 30}


def test_redis_and_the_head_avoid_each_other():
    for pod, other_pod in (("redis", "head"), ("head", "redis")):
        [[preference]] = get_pod_templates()[pod]["spec"]["affinity"]["podAntiAffinity"].values()
        assert select_pods(preference["podAffinityTerm"]["labelSelector"]) == {other_pod}


def test_an_init_process_reaps_orphans():
    assert 'ENTRYPOINT ["tini", "--", "roadice"]' in (ROOT / "Dockerfile").read_text()
    assert all(get_pod_templates()[pod]["spec"]["shareProcessNamespace"] for pod in ("gateway", *RAY))


def test_ray_pods_define_their_own_probes():
    """KubeRay would add probes of an agent that plain Ray does not run, and no pod would ever be ready."""
    assert all({"livenessProbe", "readinessProbe"} <= get_container(pod).keys() for pod in RAY)


def is_traffic_allowed(direction, pod, peer, port):
    """`peer` is another pod, or the labels of another namespace."""
    policies = [
        p["spec"] for p in get_resources("NetworkPolicy").values() if pod in select_pods(p["spec"]["podSelector"])
    ]
    assert any(direction.title() in policy["policyTypes"] for policy in policies)
    key, peer_labels = ("podSelector", get_pod_labels(peer)) if isinstance(peer, str) else ("namespaceSelector", peer)
    return any(
        any(
            key in entry and matches_selector(entry[key], peer_labels)
            for entry in rule["from" if direction == "ingress" else "to"]
        )
        and ("ports" not in rule or port in [entry["port"] for entry in rule["ports"]])
        for policy in policies
        if direction.title() in policy["policyTypes"]
        for rule in policy.get(direction, ())
    )


def test_the_network_policies_allow_what_is_needed_and_no_more():
    redis, client = resolve_port("redis", "redis"), resolve_port("head", "client")
    open_ports = {*get_service_endpoints().values(), *((pod, 12345) for pod in RAY)}
    allowed = {
        (source, pod, port)
        for source in PODS
        for pod, port in open_ports
        if is_traffic_allowed("egress", source, pod, port) and is_traffic_allowed("ingress", pod, source, port)
    }
    assert allowed == {
        ("gateway", "head", client),
        *((source, "redis", redis) for source in ("gateway", "backup", *RAY)),
        *((source, pod, port) for source in RAY for pod, port in open_ports if pod in RAY),
    }
    for namespace, expected_ports in ({"roadice-client": "true"}, {("gateway", 50051), ("gateway", 8451)}), ({}, set()):
        assert {
            (pod, port) for pod, port in open_ports if is_traffic_allowed("ingress", pod, namespace, port)
        } == expected_ports
    assert all(is_traffic_allowed("egress", pod, {"kubernetes.io/metadata.name": "kube-system"}, 53) for pod in PODS)


def test_the_monitor_finds_the_service_after_which_the_rules_name_the_job():
    selector = get_single_resource("ServiceMonitor")["spec"]["selector"]
    services = get_resources("Service").items()
    assert [
        name for name, service in services if matches_selector(selector, service["metadata"].get("labels", {}))
    ] == ["roadice"]
    assert json.loads(get_resources("ConfigMap")["roadice-dashboard"]["data"]["roadice.json"])["panels"]
