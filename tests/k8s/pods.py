"""A stand-in for the kubelet and KubeRay, which runs each pod's command as a process on loopback.

Commands, variables, secrets and probes are the manifests' own. Only this changes: a volume is a temporary directory, a
Service's name is 127.0.0.1, and each Ray node has ports of its own and at most one CPU.
"""

import base64
import json
import os
import re
import shlex
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import grpc
import httpx
import psutil
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.k8s.manifests import (
    get_container,
    get_pod_templates,
    get_ray_groups,
    get_resources,
    get_service_endpoints,
    get_single_resource,
    resolve_port,
)
from tests.support.gateway import wait_until

UNITS = {"Mi": 1 << 20, "Gi": 1 << 30}
# The variable that keeps Ray on loopback also turns workers away. So this one process may join, at a fixed loopback
# address, and all that it starts still has the variable.
RAY_AS_WORKER = """
import ray.scripts.scripts as cli
cli.ray_constants.ENABLE_RAY_CLUSTER = True
cli.services.get_node_ip_address = lambda address=None: "127.0.0.1"
cli.main()
"""


def get_resource_data(kind, name):
    resource = get_resources(kind)[name]
    if kind == "ConfigMap":
        return resource["data"]
    decoded = {key: base64.b64decode(value).decode() for key, value in resource.get("data", {}).items()}
    return decoded | resource.get("stringData", {})


def expand_variables(text, variables):
    """As in Kubernetes, only a variable that is already set is put in."""
    return re.sub(r"\$\((\w+)\)", lambda result: variables.get(result[1], result[0]), text)


def get_head_address():
    return f"127.0.0.1:{get_ray_groups()['head']['rayStartParams']['port']}"


def build_ray_container(name):
    """A Ray pod's container with what KubeRay adds to it."""
    spec, cluster = get_container(name), get_single_resource("RayCluster")["spec"]
    memory = spec["resources"]["limits"]["memory"]
    options = {"memory": int(memory[:-2]) * UNITS[memory[-2:]], "min-worker-port": 0, "max-worker-port": 0}
    if name != "head":
        options["address"] = get_head_address()
    options |= get_ray_groups()[name]["rayStartParams"]
    options["num-cpus"] = min(1, int(options["num-cpus"]))
    flags = " ".join(f"--{key}" if value == "true" else f"--{key}={value}" for key, value in options.items())
    token = {"secretKeyRef": {"name": cluster["authOptions"]["secretName"], "key": "auth_token"}}
    added = [
        {"name": "RAY_AUTH_MODE", "value": cluster["authOptions"]["mode"]},
        {"name": "RAY_AUTH_TOKEN", "valueFrom": token},
    ]
    start = "ray start --head" if name == "head" else f"python -c {shlex.quote(RAY_AS_WORKER)} start"
    command = ["bash", "-c", f"{start} --block {flags}"]
    text = json.dumps(spec | {"command": command, "env": spec["env"] + added})
    raylet = get_ray_groups()[name]["rayStartParams"]["node-manager-port"]
    return json.loads(re.sub(rf"\b{raylet}\b", str(int(raylet) + list(get_ray_groups()).index(name)), text))


class Pod:
    def __init__(self, name, root, **variables):
        self.name, self._root, self.log = name, root / name, root / f"{name}.log"
        self._spec = build_ray_container(name) if name in get_ray_groups() else get_container(name)
        self._mount_volumes()
        self.volume_directories = {path.name for path in self._root.iterdir()}
        declared = self._resolve_environment()
        self.environment = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "TMPDIR": str(self._root / "tmp"),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps Ray on loopback
            **{key: self._localise_value(value) for key, value in declared.items()},
            **variables,
        }
        self.working_directory = self._root / self._spec.get("workingDir", "/").lstrip("/")
        command = [self._localise_value(expand_variables(word, declared)) for word in self._spec["command"]]
        with self.log.open("w") as log:
            self.process = psutil.Popen(
                command, env=self.environment, cwd=self.working_directory, stdout=log, stderr=log
            )

    def wait_until_ready(self):
        for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
            if probe := self._spec.get(kind):
                wait_until(lambda probe=probe: self._run_probe(probe))
        return self

    def list_worker_titles(self):
        """The titles of its Ray workers, which name what they run."""
        titles = (process.as_dict(["cmdline"])["cmdline"] for process in self.process.children(recursive=True))
        return sorted(
            re.match(r"ray::(\w*)", title[0])[1] for title in titles if title and title[0].startswith("ray::")
        )

    def _mount_volumes(self):
        volumes = {volume["name"]: volume for volume in get_pod_templates()[self.name]["spec"]["volumes"]}
        for mount in self._spec["volumeMounts"]:
            directory = self._root / mount["mountPath"].lstrip("/")
            directory.mkdir(parents=True)
            match volumes.get(mount["name"]):
                case {"configMap": {"name": name}}:
                    files = get_resource_data("ConfigMap", name)
                case {"secret": {"optional": True}}:
                    continue
                case {"secret": {"secretName": name}}:
                    files = get_resource_data("Secret", name)
                case {"persistentVolumeClaim": {"claimName": name}}:
                    assert name in get_resources("PersistentVolumeClaim")
                    continue
                case _:
                    continue
            for file, text in files.items():
                (directory / file).write_text(text)
            subprocess.run(["mount", "--bind", "--read-only", directory, directory], check=True)

    def _resolve_environment(self):
        result = {}
        for source in self._spec.get("envFrom", ()):
            if not source.get("secretRef", {}).get("optional"):
                result |= get_resource_data("ConfigMap", source["configMapRef"]["name"])
        for variable in self._spec["env"]:
            if secret := variable.get("valueFrom", {}).get("secretKeyRef"):
                result[variable["name"]] = get_resource_data("Secret", secret["name"])[secret["key"]]
            else:
                result[variable["name"]] = expand_variables(variable["value"], result)
        return result

    def _localise_value(self, text):
        if any(text.startswith(mount["mountPath"]) for mount in self._spec["volumeMounts"]):
            return f"{self._root}{text}"
        return re.sub(r"roadice[\w-]*:\d+", lambda result: f"127.0.0.1:{get_service_endpoints()[result[0]][1]}", text)

    def _run_probe(self, probe):
        assert self.process.poll() is None, f"{self.name} has ended"
        try:
            match probe:
                case {"exec": {"command": command}}:
                    return not subprocess.run(command, env=self.environment, capture_output=True).returncode
                case {"tcpSocket": {"port": port}}:
                    with socket.create_connection(("127.0.0.1", resolve_port(self.name, port))):
                        return True
                case {"httpGet": {"path": path, "port": port, "scheme": scheme}}:
                    url = f"{scheme}://127.0.0.1:{resolve_port(self.name, port)}{path}"
                    return httpx.get(url, verify=False, trust_env=False).is_success
                case {"grpc": {"port": port}}:
                    with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
                        response = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=5)
                    return response.status == response.SERVING
        except OSError, httpx.TransportError, grpc.RpcError:
            return False
        raise AssertionError(probe)


def scrape_metrics(*, token=True):
    [endpoint] = get_single_resource("ServiceMonitor")["spec"]["endpoints"]
    [port] = [
        port["port"]
        for port in get_resources("Service")["roadice"]["spec"]["ports"]
        if port["name"] == endpoint["port"]
    ]
    tls, credentials = endpoint["tlsConfig"], endpoint["authorization"]["credentials"]
    ca_pem = get_resource_data("Secret", tls["ca"]["secret"]["name"])[tls["ca"]["secret"]["key"]]
    bearer = {"authorization": f"Bearer {get_resource_data('Secret', credentials['name'])[credentials['key']]}"}
    with httpx.Client(verify=ssl.create_default_context(cadata=ca_pem), trust_env=False) as client:
        return client.get(
            f"{endpoint['scheme']}://127.0.0.1:{get_service_endpoints()[f'roadice:{port}'][1]}{endpoint['path']}",
            headers=bearer if token else {},
            extensions={"sni_hostname": tls["serverName"]},
        )
