import http.client
import json
from collections import deque

import numpy as np
import polars as pl
import pytest

import cbhf

DELAY = 50


def test_banking77_through_http_earns_what_a_simulation_does(shared, serve):
    rows = pl.read_csv(shared("banking77/train.csv"))
    texts, labels = rows["text"].to_list(), rows["category"].to_list()
    data = cbhf.Dataset(texts, labels)
    data = cbhf.Dataset(texts, labels, test=data.take(np.arange(10)))
    simulated = cbhf.simulate(data, expert=0.9, rewards=cbhf.Rewards(delay=DELAY)).summary

    api = serve(actions=list(data.actions), gate="budget:0.1", horizon=len(texts))
    # One request at a time would wait for the disk 20,000 times, which is not what is tested here.
    api.engine.journal.db.execute("PRAGMA synchronous = OFF")
    connection = http.client.HTTPConnection(api.url.removeprefix("http://"))

    def post(path, **body):
        connection.request("POST", path, json.dumps(body).encode(), api.headers)
        with connection.getresponse() as response:
            assert response.status == 200
            return json.load(response)

    draw, late, earned = np.random.default_rng(1), deque(), []
    for row in draw.permutation(len(texts)):
        decision = post("/decisions", context=texts[row])
        path = f"/decisions/{decision['id']}"
        if decision["ask"]:
            advice = labels[row] if draw.random() < 0.9 else draw.choice(data.actions)
            decision = post(f"{path}/advice", actions=[advice])
        earned.append(int(decision["action"] == labels[row]))
        late.append((f"{path}/reward", earned[-1], decision["action"]))
        if len(late) > DELAY:
            path, reward, played = late.popleft()
            post(path, reward=reward, played=played)
    connection.close()

    print(f"HTTP {np.mean(earned):.3f}, simulation {simulated['reward']:.3f}")
    assert np.mean(earned) == pytest.approx(simulated["reward"], abs=0.03)
    assert np.mean(earned) > 0.7
    assert api.stats()["questions"] <= 0.1 * len(texts)
