"""A `TaskRunner` on Ray: a bounded number of low-priority tasks, with one core each."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import ray

from roadice.actors.placement import WorkerGroup, get_placement_options, get_resource_total
from roadice.actors.tasks.cpu_priority import lower_cpu_priority
from roadice.cluster.settings import Settings


def run_training_subtask[Shared, Item, Result](
    nice: int, function: Callable[[Shared, Item], Result], shared: Shared, item: Item
) -> Result:
    """Call `function` in a Ray worker, at the priority `nice`."""
    lower_cpu_priority(nice)
    return function(shared, item)


class RayRunner:
    """Calls `on_progress(label, completed_count, item_count)` each time before it waits for a task."""

    def __init__(self, settings: Settings, on_progress: Callable[[str, int, int], None]) -> None:
        core_count = int(get_resource_total("CPU", WorkerGroup.TRAINING, settings))
        self.worker_count = max(1, min(settings.training_workers, core_count))
        self._nice, self._on_progress = settings.training_nice, on_progress
        placement = get_placement_options(WorkerGroup.TRAINING, settings)
        self._subtask: Any = ray.remote(run_training_subtask).options(num_cpus=1, **placement)

    def map[Shared, Item, Result](
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item], label: str
    ) -> list[Result]:
        """Return `function(shared, item)` for each of `items`, in order."""
        queue = deque(enumerate(items))
        item_count, shared_ref = len(queue), ray.put(shared)
        index_by_ref: dict[Any, int] = {}
        results: dict[int, Result] = {}
        while queue or index_by_ref:
            self._on_progress(label, len(results), item_count)
            while queue and len(index_by_ref) < self.worker_count:
                index, item = queue.popleft()
                index_by_ref[self._subtask.remote(self._nice, function, shared_ref, item)] = index
            [ready_ref], _ = ray.wait(list(index_by_ref))
            results[index_by_ref.pop(ready_ref)] = ray.get(ready_ref)
        return [results[index] for index in range(item_count)]
