"""The Brown corpus on two Dask workers, beside one process; and again with a worker killed."""

import threading
import time
from pathlib import Path

from distributed import Client, LocalCluster

from recipes.benchmark import workloads
from recipes.benchmark.measure import STRUCTLAT, heading, row, run


def kill_a_busy_worker(client: Client) -> None:
    time.sleep(20)
    while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
        time.sleep(0.01)
    client.restart_workers(busy[:1])


def main(folder: Path) -> None:
    work, models = workloads.brown(folder), [folder / f"{name}.model" for name in "abc"]
    run([*STRUCTLAT, "train", "tag", work.test, "--epochs", 1, "-o", models[0]])  # fills the cache
    train = [*STRUCTLAT, "train", "tag", work.train, "--epochs", 3, "-o"]
    alone = run([*train, models[0]])
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        mixed = run([*train, models[1], "--scheduler", cluster.scheduler_address], cores=2)
        before = set(client.nthreads())
        threading.Thread(target=kill_a_busy_worker, args=[client], daemon=True).start()
        run([*train, models[2], "--scheduler", cluster.scheduler_address], cores=2)
        assert set(client.nthreads()) != before, "the run ended before a worker was killed"
    heading("Brown", "one process", "two Dask workers")
    row("test accuracy", 100 - work.error(models[1]), 100 - work.error(models[0]), None)
    row("training, seconds", mixed.seconds, alone.seconds)
    same = models[1].read_bytes() == models[2].read_bytes()
    print(f"\nWith a worker killed in mid-epoch, the model is {'the same' if same else 'another'}.")
