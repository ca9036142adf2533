"""Real Dask clusters on loopback. Their workers are processes, which import tasks from `remote_tasks`."""

import asyncio
import logging
import os
import socket
import sys
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
import remote_tasks
from distributed import Adaptive, Client, LocalCluster
from observers import NoteRecorder
from simulated import add_noise, generate_dependent_data, generate_planted_triples
from surveys import draw_clustered, draw_design, make_survey

from dmnlang import bootstrap, crossvalidate, impute, interactions, learn, limits
from dmnlang.errors import DmnError
from dmnlang.parallel.context import using
from dmnlang.parallel.tasks import open_task_pool
from dmnlang.progress import observed_by
from dmnlang.version import VERSION


def start_cluster(workers, processes):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=processes,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    )


@pytest.fixture(scope="module")
def shared_client():
    with start_cluster(2, processes=True) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def client(shared_client):
    shared_client.wait_for_workers(2, timeout=60)
    return shared_client


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr(limits, "CLUSTER_TIMEOUT_SECONDS", 0.5)


def run_remotely(address, task, shared, items):
    with using(scheduler=address), open_task_pool(task, shared, remote=True) as run:
        return list(run(items))


def run_scan():
    return interactions(generate_planted_triples(0, variables=60, cases=2000, triples=2)[0], order=3)


def run_ensemble():
    return learn(generate_dependent_data(1), classes="auto", ensemble=3).summary()


def run_bootstrap():
    return bootstrap(generate_dependent_data(1), 60, seed=3)


def run_crossvalidation():
    return crossvalidate(generate_dependent_data(2), 5, penalty=[0.5, 1, 4])


def count_finished_tasks(client):
    return client.run_on_scheduler(
        lambda dask_scheduler: sum(p.state_counts["memory"] for p in dask_scheduler.task_prefixes.values())
    )


@pytest.mark.parametrize("job", [run_scan, run_ensemble, run_bootstrap, run_crossvalidation])
def test_results_equal_the_local_ones(client, job):
    expected, before = job(), count_finished_tasks(client)
    with using(scheduler=client.scheduler.address):
        assert job() == expected
    assert count_finished_tasks(client) > before + 1


def test_results_under_a_survey_design_equal_the_local_ones(client):
    rng = np.random.default_rng(0)
    design = draw_design(rng, stratum_count=3, clusters_per_stratum=4, mean_cluster_size=20)
    a, c = (draw_clustered(rng, design["clusters"], 3) for _ in range(2))
    b = np.where(rng.random(len(a)) < 0.15, -1, add_noise(rng, a, 3, 0.5))
    data = make_survey({"A": a, "B": b, "C": c}, **design)
    jobs = [
        (lambda: bootstrap(data, 8, seed=1), True),
        (lambda: crossvalidate(data, 3, penalty=[1, 4]), True),
        (lambda: [copy.codes.tolist() for copy in impute(data, copies=3, seed=2).copies], False),
    ]
    for job, uses_workers in jobs:
        expected, initial_task_count = job(), count_finished_tasks(client)
        with using(scheduler=client.scheduler.address):
            assert job() == expected
        assert count_finished_tasks(client) > initial_task_count + 1 or not uses_workers


def test_tasks_run_on_the_workers_and_shared_data_is_sent_once(client):
    shared = remote_tasks.PickleCounter()
    with (
        using(scheduler=client.scheduler.address),
        open_task_pool(remote_tasks.get_process_id, shared, remote=True) as run,
    ):
        results = [*run([("call", 1), {"a": 2}, None]), *run(range(20)), *run([])]
    assert [item for item, _ in results] == [("call", 1), {"a": 2}, None, *range(20)]
    assert {process for _, process in results} <= set(client.run(os.getpid).values())
    assert shared.pickle_count == 1


def test_a_tasks_error_and_notes_reach_the_caller(client):
    with observed_by(recorder := NoteRecorder()):
        run_remotely(client.scheduler.address, remote_tasks.note_and_raise, None, [False, False])
    assert recorder.notes == ["a note"]
    with pytest.raises(DmnError) as caught:
        run_remotely(client.scheduler.address, remote_tasks.note_and_raise, None, [False, True])
    assert (caught.value.message, caught.value.hint, caught.value.subject) == ("wrong", "fix it", "word")


def test_exiting_the_pool_cancels_a_running_task(client, tmp_path):
    with (
        using(scheduler=client.scheduler.address),
        open_task_pool(remote_tasks.run_until_cancelled, tmp_path, remote=True) as run,
    ):
        pending = run([0])
        assert remote_tasks.wait_until_exists(tmp_path / "started")
    assert remote_tasks.wait_until_exists(tmp_path / "stopped")
    del pending  # held until now, since dropping it would also cancel the task


def test_another_version_on_a_worker_is_rejected(client):
    worker = min(client.nthreads())
    client.run(remote_tasks.set_version, "0.0.0", workers=[worker])
    try:
        with pytest.raises(DmnError, match=f"{worker} has dmnlang 0.0.0, and this is dmnlang {VERSION}"):
            run_remotely(client.scheduler.address, pow, 2, [1])
    finally:
        client.run(remote_tasks.set_version, VERSION)


@pytest.mark.parametrize("job", [run_scan, run_ensemble, run_bootstrap, run_crossvalidation])
def test_a_worker_killed_midway_changes_nothing(client, job, tmp_path):
    expected, before = job(), set(client.run(os.getpid).values())
    client.run(remote_tasks.exit_after_first_task, Path(tmp_path, "died"))
    with using(scheduler=client.scheduler.address):
        assert job() == expected
    assert int(Path(tmp_path, "died").read_text()) in before


def test_an_unresponsive_scheduler_times_out(short_timeout):
    with socket.create_server(("127.0.0.1", 0)) as unresponsive:
        port = unresponsive.getsockname()[1]
        for address in (f"tcp://127.0.0.1:{port}", f"nonsense://127.0.0.1:{port}"):
            with pytest.raises(DmnError, match="no answer from a Dask cluster") as caught:
                run_remotely(address, pow, 2, [1])
            assert caught.value.subject == address


def test_an_address_that_is_not_a_scheduler_is_an_error(client, short_timeout):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        http_server = Thread(target=lambda: server.accept()[0].sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n"))
        http_server.start()
        for address in (
            min(client.nthreads()),
            *(f"127.0.0.1:{s.getsockname()[1]}" for s in (server, closed)),
        ):
            with pytest.raises(DmnError, match="no answer from a Dask cluster"):
                run_remotely(address, pow, 2, [1])
        http_server.join()


def test_a_scheduler_without_workers_is_an_error(short_timeout):
    with start_cluster(0, processes=False) as cluster, pytest.raises(DmnError, match="has no workers"):
        run_remotely(cluster.scheduler_address, pow, 2, [1])


def test_an_adaptive_cluster_scales_up_from_no_workers(monkeypatch):
    monkeypatch.setattr(limits, "CLUSTER_TIMEOUT_SECONDS", 1)
    with start_cluster(0, processes=False) as cluster:

        class SlowAdaptive(Adaptive):
            async def scale_up(self, n):
                await asyncio.sleep(1.5)  # longer than the timeout of a cluster that does not adapt
                await super().scale_up(n)

        cluster.adapt(SlowAdaptive, minimum=0, maximum=1, interval="100ms", wait_count=100)
        assert run_remotely(cluster.scheduler_address, pow, 2, [3, 4]) == [8, 16]


@pytest.mark.parametrize(("lost", "message"), [("workers", "has no workers"), ("scheduler", "connection|no answer")])
def test_a_cluster_lost_during_a_task_is_an_error(lost, message, tmp_path, monkeypatch, caplog):
    with (
        start_cluster(1, processes=False) as cluster,
        using(scheduler=cluster.scheduler_address),
        open_task_pool(remote_tasks.run_until_cancelled, tmp_path, remote=True) as run,
    ):
        pending = run([0])
        assert remote_tasks.wait_until_exists(tmp_path / "started")
        monkeypatch.setattr(limits, "CLUSTER_TIMEOUT_SECONDS", 0.5)
        cluster.sync(cluster.workers[0].close, executor_wait=False)
        if lost == "scheduler":
            cluster.close()
        with pytest.raises(DmnError, match=message):
            next(pending)
    assert remote_tasks.wait_until_exists(tmp_path / "stopped")
    assert not [record for record in caplog.records if record.name == "asyncio" or record.exc_info]


def test_a_missing_extra_gives_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with socket.create_server(("127.0.0.1", 0)) as unused, pytest.raises(DmnError) as caught:
        run_remotely(f"tcp://127.0.0.1:{unused.getsockname()[1]}", pow, 2, [1])
    assert 'pip install ".[cluster]"' in caught.value.hint
