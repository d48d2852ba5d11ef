"""The store in Redis, shared by several machines. Each call is one Lua script, and is therefore atomic.

Each kind has a hash of its values and a sorted set of its keys by revision. A deleted key is only in the set.
"""

import logging
import re
import secrets
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, Self

import redis
from redis.backoff import NoBackoff
from redis.commands.core import Script
from redis.retry import Retry

from roadice.cluster.store.interface import (
    REVISION_GAP,
    ROLLBACK_KEY,
    ChangeSet,
    ConflictError,
    Record,
    RecordInfo,
    RecordKey,
    StoreIdentityError,
    Transaction,
)
from roadice.errors import InvalidError, PreconditionError, UnavailableError

log = logging.getLogger(__name__)

URL_PATTERN = re.compile(
    r"rediss?://([^/?#@\[\]\s]*@)?([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/\d*)?"
    r"([?&]ssl_(ca_certs|certfile|keyfile)=[^&#]+)*"
)
CONNECT_TIMEOUT_S = 3
RESPONSE_TIMEOUT_S = 30
REQUIRED_CONFIG = {
    "maxmemory-policy": ("noeviction", "it may evict readings"),
    "appendonly": ("yes", "a restart loses acknowledged writes"),
    "appendfsync": ("always", "a power failure loses acknowledged writes"),
    "no-appendfsync-on-rewrite": ("no", "a power failure loses acknowledged writes"),
    "cluster-enabled": ("no", "a transaction cannot span stations"),
}

# With a shebang line, a full server refuses a writing script before it starts, and never halfway through.
READ_SHEBANG, WRITE_SHEBANG = "#!lua flags=no-writes", "#!lua"
CLEANUP_SHEBANG = "#!lua flags=allow-oom"
PRELUDE = """
if redis.call('GET', 'roadice:identity') ~= ARGV[1] then return redis.error_reply('REPLACED store') end
local function get_revisions_key(kind) return 'roadice:revisions:' .. kind end
local function get_values_key(kind) return 'roadice:values:' .. kind end
local function get_revision(kind, key) return tonumber(redis.call('ZSCORE', get_revisions_key(kind), key) or 0) end
local function put(kind, key, revision, present, value)
    if redis.call('ZADD', get_revisions_key(kind), revision, key) == 1 then
        redis.call('SADD', 'roadice:kinds', kind)
    end
    local hash = get_values_key(kind)
    if present == '1' then redis.call('HSET', hash, key, value) else redis.call('HDEL', hash, key) end
end
local head = tonumber(redis.call('GET', 'roadice:revision') or 0)
"""
GET_SCRIPT = """
local result = {}
for i = 2, #ARGV, 2 do
    result[i - 1] = get_revision(ARGV[i], ARGV[i + 1])
    result[i] = redis.call('HGET', get_values_key(ARGV[i]), ARGV[i + 1])
end
return result
"""
CHANGES_SCRIPT = """
local result = {head}
if head <= tonumber(ARGV[2]) then return result end
for i = 3, #ARGV do
    local keys = redis.call('ZRANGE', get_revisions_key(ARGV[i]), '(' .. ARGV[2], '+inf', 'BYSCORE', 'WITHSCORES')
    for k = 1, #keys, 2 do
        local value = redis.call('HGET', get_values_key(ARGV[i]), keys[k])
        result[#result + 1] = {ARGV[i], keys[k], tonumber(keys[k + 1]), value}
    end
end
return result
"""
KINDS_SCRIPT = "return redis.call('SMEMBERS', 'roadice:kinds')"
LIST_SCRIPT = """
local hash, result = get_values_key(ARGV[2]), {}
local keys = redis.call('ZRANGE', get_revisions_key(ARGV[2]), 0, -1, 'WITHSCORES')
for k = 1, #keys, 2 do
    local size = redis.call('HEXISTS', hash, keys[k]) == 1 and redis.call('HSTRLEN', hash, keys[k])
    result[#result + 1] = {keys[k], tonumber(keys[k + 1]), size}
end
return result
"""
COMMIT_SCRIPT = """
local rewrites = 5 + 3 * tonumber(ARGV[2])
local puts = rewrites + 3 * tonumber(ARGV[3])
local erasures = #ARGV + 1 - 2 * tonumber(ARGV[4])
for i = 5, rewrites - 1, 3 do
    if get_revision(ARGV[i], ARGV[i + 1]) ~= tonumber(ARGV[i + 2]) then return {ARGV[i], ARGV[i + 1]} end
end
local revision = redis.call('INCR', 'roadice:revision')
for i = rewrites, puts - 1, 3 do redis.call('HSET', get_values_key(ARGV[i]), ARGV[i + 1], ARGV[i + 2]) end
for i = puts, erasures - 1, 4 do put(ARGV[i], ARGV[i + 1], revision, ARGV[i + 2], ARGV[i + 3]) end
for i = erasures, #ARGV, 2 do
    redis.call('HDEL', get_values_key(ARGV[i]), ARGV[i + 1])
    redis.call('ZREM', get_revisions_key(ARGV[i]), ARGV[i + 1])
    if redis.call('EXISTS', get_revisions_key(ARGV[i])) == 0 then redis.call('SREM', 'roadice:kinds', ARGV[i]) end
end
return revision
"""
IMPORT_SCRIPT = """
for i = 2, #ARGV, 5 do
    put(ARGV[i], ARGV[i + 1], ARGV[i + 2], ARGV[i + 3], ARGV[i + 4])
    head = math.max(head, tonumber(ARGV[i + 2]))
end
redis.call('SET', 'roadice:revision', head)
"""
# Each run of the server, by its run id, is stored with the revision at which the next run took over its data. If a
# client has seen a later revision of that run, commits are lost, however far the new run has advanced since.
RECONNECT_SCRIPT = """
local client_run, client_revision = ARGV[2], tonumber(ARGV[3])
local run = string.match(redis.call('INFO', 'server'), 'run_id:(%x+)')
local stored_run = redis.call('GET', 'roadice:run')
if stored_run ~= run then
    if stored_run then redis.call('HSET', 'roadice:runs', stored_run, head) end
    redis.call('SET', 'roadice:run', run)
end
local kept_revision = client_run == run and head or tonumber(redis.call('HGET', 'roadice:runs', client_run) or 0)
local has_lost_commits = kept_revision < client_revision
if has_lost_commits and get_revision(ARGV[4], ARGV[5]) <= client_revision then
    head = math.max(head, client_revision) + tonumber(ARGV[6])
    redis.call('SET', 'roadice:revision', head)
    put(ARGV[4], ARGV[5], head, '1', ARGV[7])
end
return {run, head, has_lost_commits and 1 or 0}
"""


class RedisStore:
    """A `Store` that refuses a server whose configuration could lose acknowledged writes.

    It also detects a server that has come back with older data, as from a snapshot or a replica. See ROLLBACK_KEY.
    """

    def __init__(self, url: str) -> None:
        if not URL_PATTERN.fullmatch(url):  # redis-py reads a bad database number as 0, and may quote the password
            raise InvalidError(
                "a Redis URL is like redis://:PASSWORD@HOST:6379/0, with any / ? # or @ in the password percent-encoded"
            )
        self._identity: Any = None
        self._run_id, self._seen_revision = b"", 0
        self._history_lock = threading.Lock()
        # No retries: resending a commit whose reply was lost would overwrite later commits.
        self._redis = redis.Redis.from_url(
            url,
            protocol=2,
            retry=Retry(NoBackoff(), 0),
            socket_connect_timeout=CONNECT_TIMEOUT_S,
            socket_timeout=RESPONSE_TIMEOUT_S,
            redis_connect_func=self._initialise_connection,
        )
        address = self._redis.connection_pool.connection_kwargs
        self._name = f"Redis at {address['host']}:{address.get('port', 6379)}"
        self._get_script = self._register_script(READ_SHEBANG, GET_SCRIPT)
        self._changes_script = self._register_script(READ_SHEBANG, CHANGES_SCRIPT)
        self._kinds_script = self._register_script(READ_SHEBANG, KINDS_SCRIPT)
        self._list_script = self._register_script(READ_SHEBANG, LIST_SCRIPT)
        self._commit_script = self._register_script(WRITE_SHEBANG, COMMIT_SCRIPT)
        self._cleanup_script = self._register_script(CLEANUP_SHEBANG, COMMIT_SCRIPT)
        self._import_script = self._register_script(WRITE_SHEBANG, IMPORT_SCRIPT)
        with self._translate_errors():
            self._check_config()
            if not self._redis.exists("roadice:identity"):  # a full server refuses even a SET that changes nothing
                self._redis.set("roadice:identity", secrets.token_hex(8), nx=True)
            self._identity = self._redis.get("roadice:identity")
            self._check_history(self._redis.execute_command)

    def get(self, record_keys: Sequence[RecordKey]) -> list[Record]:
        reply = self._run_script(self._get_script, *chain.from_iterable(record_keys)) if record_keys else []
        return [
            Record(*record_key, *revision_and_value)
            for record_key, *revision_and_value in zip(record_keys, reply[::2], reply[1::2], strict=True)
        ]

    def get_changes(self, kinds: Collection[str], since: int = 0) -> ChangeSet:
        head_revision, *reply = self._run_script(self._changes_script, since, *set(kinds))
        self._record_revision(head_revision)
        records = [Record(kind.decode(), key.decode(), revision, value) for kind, key, revision, value in reply]
        return ChangeSet(head_revision, sorted(records, key=lambda record: (record.revision, record.kind, record.key)))

    def list_kinds(self) -> set[str]:
        return {kind.decode() for kind in self._run_script(self._kinds_script)}

    def commit(self, transaction: Transaction) -> int:
        preconditions = (
            argument
            for record_key, revision in transaction.expected_revisions.items()
            for argument in (*record_key, revision)
        )
        writes = (
            argument
            for record_key, value in transaction.writes.items()
            for argument in (*record_key, *_encode_optional(value))
        )
        rewrites = (argument for record_key, value in transaction.rewrites.items() for argument in (*record_key, value))
        result = self._run_script(
            self._cleanup_script if transaction.ignores_capacity else self._commit_script,
            len(transaction.expected_revisions),
            len(transaction.rewrites),
            len(transaction.erasures),
            *preconditions,
            *rewrites,
            *writes,
            *chain.from_iterable(transaction.erasures),
        )
        if isinstance(result, list):
            raise ConflictError(f"{b' '.join(result).decode()} has changed")
        self._record_revision(int(result))
        return int(result)

    def import_records(self, records: Sequence[Record]) -> None:
        self._run_script(
            self._import_script,
            *(argument for record in records for argument in (*record[:3], *_encode_optional(record.value))),
        )

    def get_usage_ratio(self) -> float | None:
        with self._translate_errors():
            memory: Any = self._redis.info("memory")
        return memory["used_memory"] / memory["maxmemory"] if memory["maxmemory"] else None

    def get_backend(self) -> Self:
        return self

    def list_records(self, kind: str) -> list[RecordInfo]:
        return [RecordInfo(kind, key.decode(), *fields) for key, *fields in self._run_script(self._list_script, kind)]

    def get_size_bytes(self) -> int:
        with self._translate_errors():
            memory: Any = self._redis.info("memory")
        return int(memory["used_memory"])

    def close(self) -> None:
        self._redis.close()

    def _record_revision(self, revision: int) -> None:
        if revision > self._seen_revision:
            with self._history_lock:
                self._seen_revision = max(self._seen_revision, revision)

    def _initialise_connection(self, connection: Any) -> None:
        """Check the server's history before any other command, since a restart or a failover ends every connection."""

        def execute_command(*arguments: object) -> Any:
            connection.send_command(*arguments)
            return connection.read_response()

        connection.on_connect()
        if self._identity:
            self._check_history(execute_command)

    def _check_history(self, execute_command: Callable[..., Any]) -> None:
        """Write the record at ROLLBACK_KEY if the server lacks a commit that this process has seen."""
        with self._history_lock:
            seen_run_id, seen_revision = self._run_id, self._seen_revision
        run_id, head_revision, has_lost_commits = execute_command(
            *("EVAL", f"{CLEANUP_SHEBANG}\n{PRELUDE}{RECONNECT_SCRIPT}", 0, self._identity),
            *(seen_run_id, seen_revision, *ROLLBACK_KEY, REVISION_GAP, int(time.time())),
        )
        with self._history_lock:
            self._run_id, self._seen_revision = run_id, max(self._seen_revision, head_revision)
        if has_lost_commits:
            log.error("%s has come back with older data: it lacks revision %d. Reloading", self._name, seen_revision)

    def _check_config(self) -> None:
        """Raise PreconditionError unless the server has REQUIRED_CONFIG."""
        try:
            reply: Any = self._redis.config_get(*REQUIRED_CONFIG)
        except redis.ResponseError as error:
            raise PreconditionError(
                f"{self._name} must be version 7 or later and allow CONFIG GET, to show that it keeps its data: {error}"
            ) from None
        problems = [
            f"{name} is {reply.get(name)}, so {consequence}: set it to {expected}"
            for name, (expected, consequence) in REQUIRED_CONFIG.items()
            if reply.get(name) != expected
        ]
        if problems:
            raise PreconditionError("\n".join([f"{self._name} cannot be the store:", *problems]))

    def _register_script(self, shebang: str, body: str) -> Script:
        return self._redis.register_script(f"{shebang}\n{PRELUDE}{body}")

    def _run_script(self, script: Script, *arguments: Any) -> Any:
        with self._translate_errors():
            return script(args=[self._identity, *arguments])

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            if str(error).startswith("REPLACED"):
                raise StoreIdentityError(
                    f"{self._name} has lost its data, or is another server: stop roadice, restore, and start it again"
                ) from None
            raise UnavailableError(f"{self._name} failed: {error}") from error


def _encode_optional(value: bytes | None) -> tuple[bytes, bytes]:
    """Return the `present` and `value` arguments of the Lua function `put`."""
    return (b"0", b"") if value is None else (b"1", value)
