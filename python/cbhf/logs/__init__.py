"""Logs of past rounds: read them, learn from them, and judge a policy by them.

>>> import cbhf
>>> run = cbhf.simulate(cbhf.load("demo"), cbhf.agents.Softmax(explore=0.5), gate="never")
>>> uniform = evaluate(run, "uniform").policies["uniform"]
>>> uniform.dr.high < run.summary["reward"]
True
"""

from cbhf.logs.evaluation import evaluate
from cbhf.logs.log import Log
from cbhf.logs.results import Bounds, Estimate, Evaluation, Verdict
from cbhf.logs.sources import read

__all__ = ["Bounds", "Estimate", "Evaluation", "Log", "Verdict", "evaluate", "read"]
