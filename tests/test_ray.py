import threading
import time
from collections import Counter

import pytest
import ray
from ray._private.state import state
from threadpoolctl import threadpool_info

from helpers import cube, sphere, until
from orchestrator import AddGPUCB, Study
from orchestrator.cluster.calls import call
from orchestrator.cluster.fan_out import RayFanOut
from orchestrator.cluster.settings import Needs

pytestmark = pytest.mark.usefixtures("local_ray")


def executed():
    """The tasks that Ray's control store has seen finish: (name, task id, worker id)."""
    from ray.core.generated.gcs_pb2 import TaskEvents

    events = map(TaskEvents.FromString, state._connect_and_get_accessor().get_task_events())
    return {
        (event.task_info.name, event.task_id, event.state_updates.worker_id)
        for event in events
        if event.task_info.name and event.state_updates.worker_id
    }


def test_each_group_and_each_candidate_is_a_task_in_a_worker():
    before = executed()
    study = Study(cube(12), optimizer=AddGPUCB(group_size=3))
    study.optimize(lambda params: float(params["x"].sum()), trials=13, ray=True)
    # Three suggestions of four groups; one fit of the current partition and twelve others.
    expected = {"trial": 13, "maximise_group": 12, "score_partition": 13}
    until(lambda: Counter(name for name, _, _ in executed() - before) == expected, 20)
    workers = {worker.hex() for _, _, worker in executed() - before}
    assert len(workers) > 1
    assert ray.get_runtime_context().get_worker_id() not in workers


@pytest.mark.parametrize("optimizer", ["auto", "add_gp_ucb"])
def test_ray_changes_nothing(optimizer):
    def loss(params):
        return float(((params["x"] - 0.3) ** 2).sum() + 3 * params["x"][0] * params["x"][1])

    studies = [Study(cube(8), optimizer=optimizer) for _ in range(2)]
    studies[0].optimize(loss, trials=50)
    studies[1].optimize(loss, trials=50, ray=True)
    assert studies[0].trials == studies[1].trials
    assert studies[0].partition == studies[1].partition


def test_a_suggestion_does_not_wait_for_a_cpu():
    study = Study(cube(4), optimizer="add_gp_ucb")
    study.optimize(sphere, trials=10)
    hog = ray.remote(num_cpus=2)(lambda: time.sleep(600)).remote()
    until(lambda: not ray.available_resources().get("CPU"))
    assert study._ledger.ask(fan_out=RayFanOut()).id == 10
    ray.cancel(hog, force=True)


def test_a_trial_has_a_blas_thread_for_each_of_its_cpus():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    Study(cube(4), optimizer="add_gp_ucb").optimize(lambda p: p["x"][0], trials=11, ray=True)
    for cpus in (2, 1, 2):
        assert call(Needs(cpus=cpus), threading.Event(), threads) == {cpus}
