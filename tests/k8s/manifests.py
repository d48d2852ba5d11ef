"""The manifests as kustomize renders them, and how Kubernetes and KubeRay read them."""

import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
K8S = ROOT / "k8s"


def find_tool(name):
    result = shutil.which(name) or shutil.which(name, path=Path(sys.prefix, "tools/bin"))
    return result or pytest.skip(f"needs {name}: run make tools")


def run_command(*command):
    process = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def parse_yaml(text):
    return list(yaml.load_all(text, yaml.CSafeLoader))


@cache
def render_resources():
    """All that an installation creates."""
    texts = (
        (K8S / "prerequisites.yaml").read_text(),
        run_command("bash", K8S / "secrets.sh"),
        run_command(find_tool("kustomize"), "build", K8S),
    )
    return [resource for text in texts for resource in parse_yaml(text)]


def get_resources(kind):
    return {resource["metadata"]["name"]: resource for resource in render_resources() if resource["kind"] == kind}


def get_single_resource(kind):
    [resource] = get_resources(kind).values()
    return resource


def get_ray_groups():
    spec = get_single_resource("RayCluster")["spec"]
    return {"head": spec["headGroupSpec"]} | {group["groupName"]: group for group in spec["workerGroupSpecs"]}


def get_pod_templates():
    return {
        "redis": get_single_resource("StatefulSet")["spec"]["template"],
        "gateway": get_single_resource("Deployment")["spec"]["template"],
        "backup": get_single_resource("CronJob")["spec"]["jobTemplate"]["spec"]["template"],
    } | {name: group["template"] for name, group in get_ray_groups().items()}


def get_container(pod):
    [container] = get_pod_templates()[pod]["spec"]["containers"]
    return container


def get_pod_labels(pod):
    pod_labels = get_pod_templates()[pod]["metadata"]["labels"]
    if pod not in get_ray_groups():
        return pod_labels
    node_type, group = ("head", "headgroup") if pod == "head" else ("worker", pod)
    return pod_labels | {
        "ray.io/cluster": get_single_resource("RayCluster")["metadata"]["name"],
        "ray.io/node-type": node_type,
        "ray.io/group": group,
    }


def matches_selector(selector, labels):
    assert all(rule["operator"] == "In" for rule in selector.get("matchExpressions", ()))
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        labels.get(rule["key"]) in rule["values"] for rule in selector.get("matchExpressions", ())
    )


def select_pods(selector):
    return {pod for pod in get_pod_templates() if matches_selector(selector, get_pod_labels(pod))}


def resolve_port(pod, port):
    """A port's number, labels that or its name."""
    return port if isinstance(port, int) else {p["name"]: p["containerPort"] for p in get_container(pod)["ports"]}[port]


def get_service_endpoints():
    """The pod and port behind each HOST:PORT of a Service. KubeRay makes the head's from its container's ports."""
    head = get_single_resource("RayCluster")["metadata"]["name"] + "-head-svc"
    result = {
        f"{head}:{port['containerPort']}": ("head", port["containerPort"]) for port in get_container("head")["ports"]
    }
    for name, service in get_resources("Service").items():
        [pod] = select_pods({"matchLabels": service["spec"]["selector"]})
        result |= {f"{name}:{p['port']}": (pod, resolve_port(pod, p["targetPort"])) for p in service["spec"]["ports"]}
    return result


def load_rule_spec():
    [resource] = parse_yaml((K8S / "monitoring/rules.yaml").read_text())
    return resource["spec"]


def list_alert_rules():
    return [rule for group in load_rule_spec()["groups"] for rule in group["rules"]]
