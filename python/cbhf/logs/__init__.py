"""Logs of past rounds: read them, learn from them, and judge a policy by them.

>>> import cbhf
>>> run = cbhf.simulate(cbhf.load("demo"), cbhf.agents.Softmax(explore=0.5), gate="never")
>>> evaluate(run, "uniform").policies["uniform"].conclusion
'worse'
"""

from cbhf.logs.evaluation import evaluate
from cbhf.logs.evaluation.results import Bounds, Estimate, Evaluation, Verdict
from cbhf.logs.formats import read
from cbhf.logs.log import Log

__all__ = ["Bounds", "Estimate", "Evaluation", "Log", "Verdict", "evaluate", "read"]
