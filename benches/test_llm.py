"""A language model as the expert, on recorded answers. Nothing here is timed.

The bandit is fitted to 231 labelled rows with embeddings, and plays 3,080 others with no rewards.
Each test fails if its target is missed.
"""

import pytest

import cbhf
from cbhf.labelling.recordings import read_recording
from cbhf.simulation.recorded import Replay

PRICES = {"gpt35": 0.1, "gpt4": 1.0, "label": 30.0}
REPLAY = Replay(seeds=range(5))


@pytest.fixture(scope="module")
def recording(shared, tmp_path_factory):
    seed = cbhf.read(shared("banking77-llm/seed.csv"), embed=True)
    start = tmp_path_factory.mktemp("llm") / "seed.cbhf"
    cbhf.Bandit(seed.actions, embed=seed.encoder).fit(seed).save(start)
    return read_recording(shared("banking77-llm/stream.csv"), PRICES, start, {}, {})


def test_a_fifth_of_the_calls_is_more_accurate_than_gpt4_on_every_row(recording, report):
    point = REPLAY.point(recording.only("gpt4"), "budget:0.2")
    whole = REPLAY.every_row(recording, "gpt4")
    share = max(run["cost"] for run in point["runs"]) / whole["cost"]
    report(
        f"gpt4 on {share:.1%} of the rows: accuracy {point['accuracy']:.3f} ± {point['sd']:.3f} "
        f"| on every row {whole['accuracy']:.3f} | target .84"
    )
    assert whole["accuracy"] == pytest.approx(0.8305, abs=1e-4)
    assert share <= 0.2
    assert point["accuracy"] >= 0.84


def test_the_tiers_together_beat_the_best_single_expert_at_equal_spending(recording, report):
    leads = []
    for total in (100, 1_000, 10_000):
        together = REPLAY.point(recording, f"spend:{total}")
        alone = {
            expert: REPLAY.point(recording.only(expert), f"spend:{total}")["accuracy"]
            for expert in PRICES
        }
        # Where the money allows it, an expert can also answer every row, with no bandit.
        for expert in PRICES:
            if (whole := REPLAY.every_row(recording, expert))["cost"] <= total:
                alone[expert] = max(alone[expert], whole["accuracy"])
        leads.append(together["accuracy"] - max(alone.values()))
        asked = ", ".join(f"{name} {count:,.0f}" for name, count in together["questions"].items())
        singles = ", ".join(f"{name} {accuracy:.3f}" for name, accuracy in alone.items())
        report(
            f"spend:{total:<6} together {together['accuracy']:.3f} for {together['cost']:,.0f} "
            f"({asked}) | alone: {singles}"
        )
        assert max(run["cost"] for run in together["runs"]) <= total + 1e-6
    assert min(leads) >= 0
    assert max(leads) >= 0.01
