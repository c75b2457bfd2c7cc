"""An application that routes tickets through the service. It needs only the standard library.

Start a server, open the experts' link that it prints, and run this beside it:

    export CBHF_TOKEN=$(openssl rand -hex 24)
    cbhf serve router.db --actions billing,cards,fraud
    python examples/service_client.py [SECONDS_TO_WAIT_FOR_AN_EXPERT]
"""

import json
import os
import sys
import time
import urllib.error
import urllib.request
import uuid

URL = os.environ.get("CBHF_URL", "http://127.0.0.1:8000")
TICKETS = [
    ("I was charged twice on my last invoice", "billing"),
    ("My new card has not arrived", "cards"),
    ("Someone else used my account last night", "fraud"),
    ("Why is this invoice higher than usual?", "billing"),
    ("The chip on my card is broken", "cards"),
    ("Someone made a payment that I do not recognise", "fraud"),
]


def post(path, body, attempts=5):
    """Every request here is safe to repeat, so it is retried until the server has replied."""
    headers = {
        "Authorization": f"Bearer {os.environ['CBHF_TOKEN']}",
        "Content-Type": "application/json",
    }
    request = urllib.request.Request(URL + path, json.dumps(body).encode(), headers)
    for attempt in range(attempts):
        try:
            with urllib.request.urlopen(request, timeout=body.get("wait", 0) + 10) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            if error.code < 500:
                sys.exit(f"{error.code}: {json.load(error)['detail']}")
        except OSError:
            pass
        time.sleep(0.2 * 2**attempt)
    sys.exit(f"no reply from {URL}")


def main(wait):
    for text, right_queue in TICKETS:
        id = str(uuid.uuid4())
        # With "wait": 0 the reply comes at once, and an answer that comes later still teaches.
        decision = post("/decisions", {"id": id, "context": {"text": text}, "wait": wait})
        queue = decision["action"]
        chooser = decision["expert"] if decision["by_expert"] else "the bandit"
        print(f"{text} -> {queue} (by {chooser})")

        # In a real application this comes later: say, when the ticket is closed without a transfer.
        post(f"/decisions/{id}/reward", {"reward": int(queue == right_queue), "played": queue})


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 20)
