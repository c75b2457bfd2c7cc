import copy
import multiprocessing
import os
import threading
from pathlib import Path

import pytest

import cbhf
from cbhf.bandit import file
from worlds import clusters, dataset, play

CONTEXTS, RIGHT = clusters(200)


@pytest.fixture
def saved(tmp_path):
    bandit = cbhf.Bandit(5)
    play(bandit, CONTEXTS, RIGHT)
    bandit.save(tmp_path / "router.cbhf")
    return tmp_path / "router.cbhf"


def test_a_cut_or_damaged_file_is_refused_by_name(saved):
    whole = saved.read_bytes()
    for place in [*range(0, 500, 7), *range(500, len(whole), len(whole) // 50)]:
        flipped = whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]
        for content in (whole[:place], flipped):
            saved.write_bytes(content)
            with pytest.raises(ValueError, match=r"router\.cbhf: .*damaged"):
                cbhf.Bandit.load(saved)


def test_a_later_version_is_refused_by_its_number(saved):
    header, states = file.decode(saved.read_bytes())
    saved.write_bytes(file.encode({**header, "version": 99}, states))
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
