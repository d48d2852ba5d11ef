"""The number of connections that each of a gateway's two ports accepts."""

import resource

MAX_OPEN_FILES = 10_240  # the most that macOS grants
PORT_SHARE = 0.375  # a quarter of the files remains for the store, feeds and notifications


def get_max_connection_count() -> int:
    """Raise this process's soft limit of open files towards MAX_OPEN_FILES, and return one port's share of it."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    file_count = MAX_OPEN_FILES if hard_limit == resource.RLIM_INFINITY else min(hard_limit, MAX_OPEN_FILES)
    if soft_limit != resource.RLIM_INFINITY and soft_limit < file_count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (file_count, hard_limit))
    return int(PORT_SHARE * file_count)
