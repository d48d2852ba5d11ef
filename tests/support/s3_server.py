"""A real MinIO server on loopback, with one bucket."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.support.gateway import wait_until
from tests.support.redis_server import find_free_port

ACCESS_KEY, SECRET_KEY, REGION = "roadice-test", "never-in-the-store", "us-east-1"
# With these, the AWS SDK inside pyarrow contacts no address but the endpoint.
CLIENT_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": ACCESS_KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
    "AWS_DEFAULT_REGION": REGION,
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}


class S3Server:
    def __init__(self, directory):
        self.program = shutil.which("minio") or shutil.which("minio", path=Path(sys.prefix) / "tools" / "bin")
        if not self.program:
            pytest.skip("needs minio")
        self.directory, self.port = directory, find_free_port()
        self.url = f"s3://bucket/winter?endpoint=http://127.0.0.1:{self.port}&region={REGION}"

    def __enter__(self):
        (self.directory / "data" / "bucket").mkdir(parents=True)
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.directory),
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",  # it would ask its makers for a newer version
            "MINIO_CALLHOME_ENABLE": "off",
        }
        command = [self.program, "server", "--quiet", "--address", f"127.0.0.1:{self.port}", self.directory / "data"]
        self.process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        wait_until(self._is_ready)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _is_ready(self):
        assert self.process.poll() is None, "minio has exited"
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{self.port}/minio/health/cluster", trust_env=False).is_success
