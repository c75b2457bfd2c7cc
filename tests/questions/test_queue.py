import cbhf
from cbhf.questions import Question, Queue, likeliest


def taught():
    bandit = cbhf.Bandit(["billing", "cards", "fraud"], gate="always")
    for _ in range(20):
        for text, right in ("my card is lost", "cards"), ("wrong invoice total", "billing"):
            bandit.advise(bandit.decide(text), [right])
    return bandit


def test_audits_come_first_are_never_needless_and_get_no_suggestion():
    bandit, queue = taught(), Queue(sure=0.8)
    queue.add(Question("known", 0, "my card is lost", None, 1.1))
    queue.add(Question("torn", 1, "my card is wrong, in total", None, 1.1))
    queue.add(Question("audit", 2, "my card is lost", None, 1.1, audit=True))
    assert [question.id for question in queue.rerank(bandit, 40, 0.0)] == ["known"]
    assert [question.id for question in queue.ranked] == ["audit", "torn", "known"]
    suggested = likeliest(queue.ranked, bandit)
    assert (suggested["audit"], suggested["known"][0][0]) == ([], "cards")
