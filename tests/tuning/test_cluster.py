import os
import signal
import time

import distributed
import numpy as np
import pytest

import workbench as wb
from tests.support import chain, slow

pytestmark = slow


@pytest.fixture
def client(lavapipe, real_times):
    """Its workers' times are not counted, so sampling has to end by its time limit."""
    settings = {"processes": True, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster) as connected,
    ):
        yield connected


def test_no_row_is_lost_when_a_worker_is_killed(client):
    victims = [min(client.run(os.getpid).values())]

    def kill(result, total):
        if len(result) == 4 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    shader, args = chain()
    args["result"] = wb.buffer(args["result"])
    space = {"ROUNDS": [2, *range(50, 65)]}
    swept = wb.sweep(
        shader,
        space,
        args,
        size=lambda config: 4096,
        client=client,
        device="lavapipe",
        progress=kill,
    )
    assert not victims
    assert list(swept.frame.sort_values("ROUNDS")["status"]) == ["wrong_answer"] + ["ok"] * 15
    assert swept.frame["finalist"].sum() == 5
    assert "CPU driver" in swept.best.device


def test_models_of_device_are_never_pooled(client):
    names = wb.devices().query("kind == 'cpu'")["name"].tolist()
    if len(names) < 2:
        pytest.skip("The system has no lavapipe beside the fetched one.")
    for worker, name in zip(client.nthreads(), names, strict=False):
        client.run(wb.set_option, "vulkan", "device", name, workers=[worker])
    shader, args = chain()
    swept = wb.sweep(shader, {"ROUNDS": [50, 60]}, args, size=4096, client=client)
    assert swept.frame.groupby("device").size().tolist() == [2, 2]
    assert swept.best_for(names[1]).device.startswith(names[1])
    with pytest.raises(wb.ArgumentError, match="best_for"):
        _ = swept.best


def test_a_worker_that_restarts_under_a_new_name_is_used_again(client):
    cluster = client.cluster
    before = {each["name"] for each in client.scheduler_info()["workers"].values()}

    def replace_all(result, total):
        if len(result) == 1 and before & set(cluster.workers):
            cluster.scale(0)
            while client.nthreads():
                time.sleep(0.05)
            cluster.worker_spec["newcomer"] = cluster.new_spec
            cluster.scale(1)

    shader, args = chain()
    swept = wb.sweep(
        shader,
        {"ROUNDS": range(50, 58)},
        args,
        size=4096,
        client=client,
        device="lavapipe",
        progress=replace_all,
    )
    assert [each["name"] for each in client.scheduler_info()["workers"].values()] == ["newcomer"]
    assert list(swept.frame["status"]) == ["ok"] * 8


def test_a_cluster_gives_the_same_verdicts_and_raises_for_a_mistake(client):
    shader, args = chain()
    padded = {"result": np.r_[np.full(2048, 2.0), np.zeros(2048)]}
    how = {"size": 2048, "expect": padded, "client": client, "device": "lavapipe"}
    frame = wb.sweep(shader, {"ROUNDS": [1, 50]}, args, **how).frame.sort_values("ROUNDS")
    assert (list(frame["status"]), frame["unwritten"].max()) == (["wrong_answer", "ok"], 2048)
    with pytest.raises(wb.ArgumentError, match="'halve' is not an argument"):
        wb.sweep(shader, {"ROUNDS": [1, 50]}, args | {"halve": 1}, **how)
    op = wb.registry.operator("sum")
    swept = op.sweep({"LOADS": [1, 2], "n": [5000]}, client=client, device="lavapipe")
    assert list(swept.frame["status"]) == ["ok", "ok"]
