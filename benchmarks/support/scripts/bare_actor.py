"""Start Ray actors that import only numpy, and report the last one's process id.

Arguments: TEMP_DIRECTORY ACTOR_COUNT READY_FD.
"""

import os
import signal
import sys

import ray


@ray.remote(num_cpus=0)
class BareActor:
    def get_pid(self) -> int:
        import numpy  # noqa: F401  # every station actor imports it

        return os.getpid()


if __name__ == "__main__":
    ray.init("local", include_dashboard=False, object_store_memory=1 << 27, _temp_dir=sys.argv[1])
    actors = [BareActor.remote() for _ in range(int(sys.argv[2]))]
    os.write(int(sys.argv[3]), b"%d" % ray.get([actor.get_pid.remote() for actor in actors])[-1])
    signal.pause()
