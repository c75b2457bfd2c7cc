"""Made-up traffic for `cbhf demo`: a bank's tickets, a simulated colleague, and rewards."""

import random
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from cbhf.client import Client, ServiceError
from cbhf.service import figures
from cbhf.service.engine import Engine
from cbhf.service.origin import Origin

COLLEAGUE = "simulated colleague"
PAST_DAYS, TICKETS_A_DAY = 10, 120
YOUR_TURN_SECONDS = 20.0
"""The colleague answers a question only when it has waited this long, and nobody holds it."""

# A ticket names one of its queue's things, and says one of the things that go wrong there. Some
# things belong to two queues, as they do in real tickets.
_QUEUES = {
    "billing": (
        "the monthly fee|my last statement|the interest charge|this invoice|the overdraft fee"
        "|the exchange rate|the annual charge|a card payment",
        "is higher than agreed|was taken twice|looks wrong to me|should have been refunded"
        "|went up without notice|does not add up|was never explained",
    ),
    "cards": (
        "my new card|the chip|contactless|my replacement card|the PIN letter|my debit card"
        "|the virtual card|my credit card",
        "has not arrived|stopped working|is refused in every shop|expires next week"
        "|came damaged|will not activate|was swallowed by a cash machine",
    ),
    "fraud": (
        "a card payment|a withdrawal abroad|a direct debit|a transfer last night|an online order"
        "|a text asking for my code|a new payee|my credit card",
        "was not made by me|looks like a scam|is the work of a stranger|has me worried about theft"
        "|appeared after my wallet was stolen|is one that I do not recognise|seems suspicious",
    ),
    "loans": (
        "my mortgage|the car loan|my application to borrow|the repayment plan|the interest charge"
        "|my credit limit|the early settlement|the fixed rate",
        "needs a longer term|was turned down|ends in the spring|is more than I can afford"
        "|is still waiting for approval|could be paid off sooner|needs a payment holiday",
    ),
    "login": (
        "my password|the app|two-step verification|the fingerprint check|my username"
        "|the reset link|online banking|the security code",
        "keeps locking me out|is not accepted|stopped working|fails on my new phone"
        "|says that my session expired|has not arrived|shows a blank screen",
    ),
    "transfers": (
        "my rent payment|a transfer to Spain|the standing order|my salary|a direct debit"
        "|the money for my sister|an international payment|a transfer last night",
        "is still pending|went to the wrong account|has not arrived|bounced back"
        "|needs to be cancelled|is over the daily limit|was sent a day late",
    ),
}
_OPENINGS = ("", "", "Hello. ", "Good morning. ", "Sorry to bother you. ", "This is urgent. ")
_CLOSINGS = ("", "", " Can you help?", " Please call me back.", " What should I do?", " Thanks.")

ORIGIN = Origin(actions=list(_QUEUES), gate="budget:0.15", experts={"team": 1.50})


class Ticket(NamedTuple):
    """A context, and the queue that is right for it."""

    context: dict[str, Any]
    queue: str


def draw_ticket(draw: random.Random) -> Ticket:
    """A ticket. A quarter of them mention a second problem, which makes them harder to route.

    >>> draw_ticket(random.Random(0)).queue in ORIGIN.actions
    True
    """

    def sentence(queue: str) -> str:
        text = " ".join(draw.choice(options.split("|")) for options in _QUEUES[queue])
        return f"{text}."

    queue, other = draw.sample(list(_QUEUES), 2)
    first = sentence(queue)
    aside = f" Also, {sentence(other)}" if draw.random() < 0.25 else ""
    text = f"{draw.choice(_OPENINGS)}{first[0].upper()}{first[1:]}{aside}{draw.choice(_CLOSINGS)}"
    return Ticket({"text": text, "channel": draw.choice(("app", "email", "chat"))}, queue)


def make_store(path: Path, draw: random.Random) -> None:
    """Make a store with some days behind it, so that the dashboard has a history to draw."""
    now = time.time() - PAST_DAYS * 86_400
    with Engine.open(path, ORIGIN, clock=lambda: now) as engine:
        for number in range(PAST_DAYS * TICKETS_A_DAY):
            context, queue = draw_ticket(draw)
            decision = engine.decide(context, id=f"T-{number + 1}")
            waited = draw.uniform(20, 400)
            now += waited
            if decision.question:
                engine.advise(decision.id, [queue], expert=COLLEAGUE)
            engine.reward(decision.id, float(decision.action == queue))
            now += 86_400 / TICKETS_A_DAY - waited
            if number % 20 == 0:
                figures.keep_day(engine)


def play(client: Client, draw: random.Random, rate: float, stop: threading.Event) -> None:
    """Send `rate` tickets a second until `stop` is set.

    A ticket with a question is rewarded only once that has closed, as a real one would be.
    """
    waiting: dict[str, tuple[float, str]] = {}
    number = PAST_DAYS * TICKETS_A_DAY
    # The first tickets come at once, so that a question waits when the page opens.
    while not stop.wait(1 / rate if waiting or number > PAST_DAYS * TICKETS_A_DAY + 50 else 0):
        number += 1
        context, queue = draw_ticket(draw)
        with suppress(ServiceError):  # Whoever tries the demo may erase or change anything.
            decision = client.decide(context, id=f"T-{number}")
            if decision.ask:
                waiting[decision.id] = time.monotonic() + YOUR_TURN_SECONDS, queue
            else:
                client.reward(decision, decision.action == queue)
            _settle_overdue(client, waiting)


def _settle_overdue(client: Client, waiting: dict[str, tuple[float, str]]) -> None:
    """Answer and reward the tickets that have waited long enough, but for those on a page."""
    if overdue := [id for id, (due, _) in waiting.items() if due <= time.monotonic()]:
        holders = {one["id"]: one["held_by"] for one in client.request("GET", "questions")}
        for id in (id for id in overdue if not holders.get(id)):
            _, queue = waiting.pop(id)
            if id in holders:
                client.advise(id, queue, expert=COLLEAGUE, act=False)
            decision = client.look_up(id)
            client.reward(decision, decision.action == queue)
