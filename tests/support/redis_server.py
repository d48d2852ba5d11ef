"""A real redis-server on loopback, with the configuration that roadice requires."""

import shutil
import socket
import subprocess
from contextlib import suppress

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support.gateway import wait_until

PASSWORD = "never-in-a-log"


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class RedisServer:
    def __init__(self, directory, *options):
        if not shutil.which("redis-server"):
            pytest.skip("needs redis-server")
        self.directory, self.port, self.options = directory, find_free_port(), options
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, retry=Retry(NoBackoff(), 0))

    def __enter__(self):
        self.directory.mkdir(parents=True, exist_ok=True)
        self.start()
        return self

    def __exit__(self, *_):
        self.client.close()
        self.kill()

    def start(self):
        options = f"--bind 127.0.0.1 --port {self.port} --requirepass {PASSWORD} --appendonly yes --appendfsync always"
        command = ["redis-server", *options.split(), "--save", "", "--dir", self.directory, *self.options]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until(self._is_responding)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _is_responding(self):
        assert self.process.poll() is None, "redis-server has exited"
        with suppress(redis.ConnectionError):
            return self.client.ping()
