"""The ranking of questions, which the review page and the terminal share with the budget gate."""

from cbhf.questions.queue import CHUNK, Question, Queue, Seat, likeliest
from cbhf.questions.ranking import uncertainty

__all__ = ["CHUNK", "Question", "Queue", "Seat", "likeliest", "uncertainty"]
