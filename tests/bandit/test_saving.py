import copy
import io
import multiprocessing
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import cbhf
from worlds import Clock, clusters, dataset, play

CONTEXTS, RIGHT = clusters(200)


@pytest.fixture
def saved(tmp_path):
    bandit = cbhf.Bandit(5)
    play(bandit, CONTEXTS, RIGHT)
    bandit.save(tmp_path / "router.cbhf")
    return tmp_path / "router.cbhf"


@pytest.mark.parametrize("old", [None, "saved/softmax-v2.cbhf"])
def test_a_cut_or_damaged_file_is_refused_by_name(saved, old):
    whole = (Path(__file__).parent / old if old else saved).read_bytes()
    for place in [*range(0, 500, 7), *range(500, len(whole), len(whole) // 50), len(whole) - 1]:
        flipped = whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]
        for content in (whole[:place], flipped):
            saved.write_bytes(content)
            with pytest.raises(ValueError, match=r"router\.cbhf: .*damaged"):
                cbhf.Bandit.load(saved)


def test_a_later_version_is_refused_by_its_number(saved):
    saved.write_bytes(saved.read_bytes().replace(b"cbhf-bandit 003", b"cbhf-bandit 099"))
    with pytest.raises(ValueError, match="version 99"):
        cbhf.Bandit.load(saved)


def test_a_save_that_fails_leaves_the_old_file_alone(saved, monkeypatch):
    def full(descriptor):
        raise OSError("no space left")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="no space"):
        cbhf.Bandit(2).save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]


def test_a_bandit_goes_through_a_pipe_in_chunks():
    bandit = cbhf.Bandit(64, "diagonal-linucb", "always")
    bandit.advise(bandit.decide(context := np.ones(10_000)), 7)
    reading, writing = os.pipe()

    def send():
        with os.fdopen(writing, "wb") as pipe:
            bandit.save(pipe)

    threading.Thread(target=send, daemon=True).start()
    with os.fdopen(reading, "rb", buffering=0) as pipe:
        loaded = cbhf.Bandit.load(pipe)
    assert len(bandit.to_bytes()) > 4 * 2**20
    assert loaded.scores(context).tolist() == bandit.scores(context).tolist()


def test_an_error_of_the_file_comes_through_as_it_is(saved):
    class Full(io.BytesIO):
        def write(self, content):
            if len(content) > 2000:
                raise OSError("no space left")

    with pytest.raises(OSError, match="no space"):
        cbhf.Bandit.load(saved).save(Full())


LITTLE_MEMORY = """
import resource, sys, numpy as np, cbhf
bandit = cbhf.Bandit(1000, "tamer", "always")
bandit.advise(bandit.decide(np.ones(10_000)), 7)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 12_000_000, -1))
bandit.save(sys.argv[1])
for needs_a_copy in (bandit.to_bytes, lambda: cbhf.Bandit.load(sys.argv[1])):
    try:
        needs_a_copy()
    except MemoryError:
        print("MemoryError")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it limits memory as Linux does")
def test_saving_needs_no_copy_of_the_model_and_a_lack_of_memory_is_no_abort(tmp_path):
    command = [sys.executable, "-c", LITTLE_MEMORY, tmp_path / "large.cbhf"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (tmp_path / "large.cbhf").stat().st_size > 40_000_000
    assert result.stdout.split() == ["MemoryError"] * 2


def test_a_ticket_from_before_a_crash_cannot_reward_a_new_decision(saved):
    lost = cbhf.Bandit.load(saved).decide(CONTEXTS[0])
    restarted = cbhf.Bandit.load(saved)
    ids = {
        lost.id,
        copy.deepcopy(restarted).decide(CONTEXTS[0]).id,
        restarted.decide(CONTEXTS[0]).id,
    }
    assert len(ids) == 3
    with pytest.raises(ValueError, match="id"):
        restarted.reward(lost, 1.0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forks_of_a_busy_bandit_work_and_give_ids_of_their_own():
    bandit, stop, fork = cbhf.Bandit(5), threading.Event(), multiprocessing.get_context("fork")
    prefixes = fork.SimpleQueue()

    def report():
        prefixes.put(bandit.decide(CONTEXTS[0]).id.split("-")[0])

    def keep_busy():
        while not stop.is_set():
            bandit.fit(cbhf.Dataset(CONTEXTS, [[1, 0, 0, 0, 0]] * 200))

    (busy := threading.Thread(target=keep_busy)).start()
    children = [fork.Process(target=report, daemon=True) for _ in range(4)]
    for child in children:
        child.start()
    stop.set()
    busy.join()
    for child in children:
        child.join(60)
        assert child.exitcode == 0
    report()
    assert len({prefixes.get() for _ in range(5)}) == 5


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_during_a_simulation_frees_and_renews_the_other_bandits():
    bandits, fork = [cbhf.Bandit(5) for _ in range(20)], multiprocessing.get_context("fork")
    ids = fork.SimpleQueue()

    def report():
        thread = threading.Thread(target=lambda: ids.put(decide_each()), daemon=True)
        thread.start()
        thread.join(20)

    def decide_each():
        return {bandit.decide(CONTEXTS[0]).id for bandit in bandits}

    def expert(question):
        (child := fork.Process(target=report)).start()
        child.join()

    cbhf.simulate(dataset(), gate="always", expert=expert, rounds=1)
    assert not ids.empty()
    assert ids.get().isdisjoint(decide_each())


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("saved/*.cbhf")), ids=lambda p: p.name
)
def test_files_of_every_format_version_open_whole(path):
    """Each holds the scores and the stats that it had when it was saved."""
    bandit = cbhf.Bandit.load(path)
    then = bandit.provenance
    assert bandit.scores(then["context"]) == pytest.approx(then["scores"], abs=1e-4)
    assert {key: bandit.stats()[key] for key in then["stats"]} == then["stats"]
    (question,) = bandit.questions()
    bandit.reward(bandit.advise(question, bandit.actions[0]), 1.0)
    assert bandit.stats()["open"] == 0


def test_an_old_file_keeps_its_columns_budget_deadlines_and_decisions_in_every_state():
    """Saved by 0.2.0 at time 2000, with an hour's deadline, after "loans" went and came back."""
    clock = Clock()
    clock.now = 2000.0
    bandit = cbhf.Bandit.load(Path(__file__).parent / "saved/mid-round/router-v2.cbhf", clock=clock)
    then = bandit.provenance
    assert bandit.scores(then["context"]) == pytest.approx(then["scores"], abs=1e-4)
    for key in ("decisions", "answers", "rewards", "open", "credit", "recent_reward"):
        assert bandit.stats()[key] == then["stats"][key]
    assert [(q.id, q.context) for q in bandit.questions()] == [("asked", then["context"])]
    with pytest.raises(cbhf.errors.DuplicateIdError):
        bandit.decide(then["context"], id="closed")
    with pytest.raises(ValueError, match='and then "fraud"'):
        bandit.reward(7, 1.0)
    assert bandit.advise("closed", "loans").id == "closed"
    bandit.on_expire = (expired := []).append
    clock.now = 1000.0 + 3600
    bandit.expire()
    assert expired == [("removed", False, True, 0.0)]
