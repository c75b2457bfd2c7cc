import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

import cbhf
from cbhf import study

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path_factory, until):
    """A scheduler's address, and its two workers. Each runs on loopback, in an empty folder."""
    with ExitStack() as running:

        def start(role, *arguments):
            folder = tmp_path_factory.mktemp(role)
            command = [sys.executable, "-m", "distributed.cli.dask_" + role, "--host", "127.0.0.1"]
            command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", *arguments]
            process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            running.enter_context(process)
            running.callback(process.kill)
            return process, folder

        about = start("scheduler", "--port", "0", "--scheduler-file", "about")[1] / "about"
        until(lambda: about.exists() and about.read_text().strip().endswith("}"))
        address = json.loads(about.read_text())["address"]
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers


def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(cluster, own, until):
    address, workers = cluster
    log = Path("starts").resolve()
    log.touch()
    agents = [f"{own}:Fixed:sleep=0.15,log={log}", "softmax"]
    grid = {"data": "demo", "agent": agents, "rounds": 50, "seeds": 10}
    with ThreadPoolExecutor(1) as background:
        sweep = background.submit(study.sweep, grid, "there", scheduler=address)
        until(lambda: sweep.done() or len(log.read_text().split()) >= 4)
        assert not sweep.done(), sweep.result()
        # On a busy machine one worker may get all the runs, so the victim is one that has begun.
        busy = int(log.read_text().split()[1])
        next(worker for worker, _ in workers if worker.pid == busy).kill()
        there = sweep.result()
    assert set(log.read_text().split()[1::2]) == {str(worker.pid) for worker, _ in workers}
    assert not [path for _, folder in workers for path in folder.rglob("*.parquet")]
    times = ["seconds", "rounds_per_second", "wall_seconds"]
    assert_frame_equal(there.drop(times), study.sweep(grid, "here").drop(times), check_exact=True)

    # The worker that is left has imported the old code.
    Path(f"{own}_choice.py").write_text("ACTION = 1\n")
    changed = study.sweep(grid, "there", scheduler=address, seeds=1)
    assert changed["held_out"][0] == pytest.approx(
        cbhf.load("demo").test.labels[:, [1]].sum() / 1000
    )


def test_a_run_that_crashes_its_process_is_the_only_one_to_fail(cluster, own):
    grid = {"data": "demo", "agent": f"{own}:Fixed:crash=1", "rounds": 20, "seeds": 8}
    with pytest.warns(study.FailedRunsWarning, match="1 run failed.*seed 1"):
        found = study.sweep(grid, "out", scheduler=cluster[0])
    assert found["held_out"].is_null().arg_true().to_list() == [1]
    assert [worker.poll() for worker, _ in cluster[1]] == [None, None]
