"""`cbhf demo`"""

import random
import tempfile
import threading
import webbrowser
from pathlib import Path

from cbhf._support.arguments import count, number
from cbhf._support.extras import needs


def demo(*, port: int = 0, rate: float = 2.0, open: bool = True) -> None:
    """Open the review page and the dashboard on generated live traffic.

    Nothing leaves this machine, and nothing is kept. Ctrl-C ends it.

    Parameters
    ----------
    port
        The port on this machine; 0 takes any that is free.
    rate
        Tickets a second.
    open
        Open the pages in the browser. Their links are printed in any case.
    """
    with needs("serve"):
        from cbhf.service.http.server import Server, listen
    from cbhf.client import Client
    from cbhf.service import demo, tokens
    from cbhf.service.engine import Engine

    rate, draw, stop = number("--rate", rate, 0.01, 1000), random.Random(0), threading.Event()
    with (
        listen("127.0.0.1", count("--port", port, 0, 65535)) as listener,
        tempfile.TemporaryDirectory(prefix="cbhf-demo-") as folder,
    ):
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        demo.make_store(store := Path(folder, "demo.db"), draw)
        with Engine.open(store) as engine:
            owner = tokens.add(engine.journal, "owner", "owner")
            review = f"{url}/#token={tokens.add(engine.journal, 'you')}"
            dashboard = f"{url}/dashboard#token={owner}"
            print(
                "Made-up bank tickets are being routed, and you are asked about the hard ones.\n"
                "A simulated colleague answers those that you leave. Ctrl-C ends the demo.\n"
                f"  Review page  {review}\n"
                f"  Dashboard    {dashboard}",
                flush=True,
            )

            def send_traffic() -> None:
                with Client(url, owner, retry_for=0, trust_env=False) as client:
                    demo.play(client, draw, rate, stop)

            def open_pages() -> None:
                for link in dashboard, review:
                    webbrowser.open_new_tab(link)

            # A browser in the terminal returns only when it is closed, so it gets a thread too.
            for job in (send_traffic, open_pages) if open else (send_traffic,):
                threading.Thread(target=job, daemon=True).start()
            try:
                Server(engine).run_until_signalled(listener)
            finally:
                stop.set()
