"""The ranking of questions, which the review page and the terminal share with the budget gate."""

from cbhf.questions.queue import CHUNK, Hold, Question, Queue, Seat, likeliest
from cbhf.questions.ranking import uncertainty

__all__ = ["CHUNK", "Hold", "Question", "Queue", "Seat", "likeliest", "uncertainty"]
