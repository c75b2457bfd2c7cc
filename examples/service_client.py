"""An application that routes tickets through the service. It needs the `client` extra.

Start a server, open the experts' link that it prints, and run this beside it:

    export CBHF_TOKEN=$(openssl rand -hex 24)
    cbhf serve router.db --actions billing,cards,fraud
    python examples/service_client.py [SECONDS_TO_WAIT_FOR_AN_EXPERT]
"""

import sys

from cbhf.client import Client

TICKETS = [
    ("I was charged twice on my last invoice", "billing"),
    ("My new card has not arrived", "cards"),
    ("Someone else used my account last night", "fraud"),
    ("Why is this invoice higher than usual?", "billing"),
    ("The chip on my card is broken", "cards"),
    ("Someone made a payment that I do not recognise", "fraud"),
]


def main(wait):
    with Client() as client:  # It reads CBHF_URL and CBHF_TOKEN.
        for text, right_queue in TICKETS:
            # With no wait the reply comes at once, and an answer that comes later still teaches.
            decision = client.decide({"text": text}, wait=wait)
            chooser = decision.expert if decision.by_expert else "the bandit"
            print(f"{text} -> {decision.action} (by {chooser})")

            # In a real application this comes later: say, when the ticket closes with no transfer.
            client.reward(decision, decision.action == right_queue)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 20)
