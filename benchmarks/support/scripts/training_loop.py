"""Train on a simulated network repeatedly at the fleet's priority, and report the process id. Argument: READY_FD."""

import os
import sys

import torch  # noqa: F401  # imported before the measurement starts

from roadice.actors.tasks.cpu_priority import lower_cpu_priority
from roadice.cluster.settings import Settings
from roadice.feeds.simulator.network import simulate_network
from roadice.models.training.data_source import InMemoryLoader, TrainingDataSource
from roadice.models.training.pipeline import train_model
from roadice.models.training.task_runners import SerialRunner

if __name__ == "__main__":
    network = simulate_network()
    data_source = TrainingDataSource(network.stations, InMemoryLoader(network.readings))
    lower_cpu_priority(Settings().training_nice)
    os.write(int(sys.argv[1]), b"%d" % os.getpid())
    while True:
        train_model(data_source, network.start_time, None, 1, SerialRunner())
