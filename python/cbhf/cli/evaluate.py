"""`cbhf evaluate`: what a policy would have earned in the rounds of a log."""

import json as jsonlib
from typing import Annotated

from cyclopts import Parameter

from cbhf.cli.log_options import NO_LOG_OPTIONS, LogOptions
from cbhf.cli.table_options import NO_OPTIONS, Flag, TableOptions


def evaluate(
    log: str,
    /,
    *,
    policy: Annotated[tuple[str, ...], Parameter(negative=())],
    greedy: Flag = False,
    reward_range: Annotated[
        tuple[float, float] | None, Parameter(negative=(), allow_leading_hyphen=True)
    ] = None,
    confidence: float = 0.95,
    skip: int = 0,
    in_sample: Flag = False,
    data: str | None = None,
    reward_model: bool = True,
    seed: int = 0,
    json: Flag = False,
    columns: LogOptions = NO_LOG_OPTIONS,
    table: TableOptions = NO_OPTIONS,
) -> None:
    """Say whether a policy is better than the one that wrote a log, and what it would earn.

    Args:
        log: A store or its URL, a table, or Vowpal Wabbit's text or dsjson.
        policy: A saved bandit, uniform, or always:ACTION. Repeat it to compare several.
        greedy: Judge a bandit's best action, without its exploration.
        reward_range: The least and the greatest reward possible. By default, those seen, and 0.
        confidence: The confidence level of every interval and bound.
        skip: Leave out this many rounds at the start, such as those that a policy learned from.
        in_sample: Give figures even for a bandit that has learned from this log.
        data: For a simulation's trace, the data set that it ran on.
        reward_model: Fit a model of the reward, for the doubly robust estimate. This is slower.
        seed: The seed for the folds of the reward model.
        json: Print JSON.
    """
    from cbhf import logs
    from cbhf._support.arguments import count
    from cbhf.data.catalogue import open_data

    count("skip", skip, 0)
    reading = table.given() if data is None else {"data": open_data(data, **table.given())}
    rounds = logs.read(log, **columns.given(), **reading)
    evaluation = logs.evaluate(
        rounds[skip:] if skip else rounds,
        policy,
        reward_range=reward_range,
        confidence=confidence,
        greedy=greedy,
        in_sample=in_sample,
        reward_model=reward_model,
        seed=seed,
    )
    print(jsonlib.dumps(evaluation.to_dict(), indent=2) if json else evaluation)
