"""What a notebook shows of a bandit, a run and an evaluation."""

from xml.etree import ElementTree

import cbhf

HOSTILE = '<img src=x onerror="alert(1)"> & $5'


def tables(shown):
    """Each table as its rows of texts. Parsing also proves that the HTML is well formed."""
    root = ElementTree.fromstring(shown._repr_html_())
    assert not list(root.iter("img"))
    return [[[cell.text for cell in row] for row in x.iter("tr")] for x in root.iter("table")]


def test_a_bandit_shows_its_counts_actions_and_experts_as_text():
    bandit = cbhf.Bandit([HOSTILE, 2024], gate="always")
    for _ in range(3):
        bandit.advise(bandit.decide("a text"), [HOSTILE], expert=HOSTILE)
    totals, actions, experts = tables(bandit)
    assert dict(zip(*totals, strict=True)).items() >= {"decisions": "3", "rewards": "0"}.items()
    assert {row[0] for row in actions[1:]} == {HOSTILE, "2024"}
    assert experts[1][:2] == [HOSTILE, "3"]


def test_a_new_bandit_with_many_actions_shows_the_first_few():
    bandit = cbhf.Bandit(1000)
    assert [len(table) for table in tables(bandit)] == [2, 16]
    assert "985 more" in bandit._repr_html_()


def test_a_run_shows_its_summary():
    data = cbhf.Dataset([[1, 0], [0, 1]] * 10, ["a", "b"] * 10, name=HOSTILE)
    run = cbhf.simulate(data, gate="always", feedback="ar", expert=1.0, rounds=1200)
    expected = {"rounds": "1,200", "questions": "1,200", "online reward": "1.000", "regret": "0"}
    assert dict(zip(*tables(run)[0], strict=True)).items() >= expected.items()


def test_an_evaluation_shows_a_table_of_its_policies():
    log = cbhf.simulate(cbhf.load("demo"), "softmax:explore=0.5", "never", rounds=500)
    (table,) = tables(cbhf.logs.evaluate(log, {HOSTILE: "uniform"}))
    assert {"logged", HOSTILE} <= {row[0] for row in table}
