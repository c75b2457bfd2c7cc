import os
import re
import signal
import subprocess
import sys

import pytest

from cbhf.client import Client

PROGRAM = """
import cbhf.cli, cbhf.service.demo as demo, webbrowser
demo.TICKETS_A_DAY, demo.YOUR_TURN_SECONDS = 20, 0.2
webbrowser.open_new_tab = lambda link: print("opened", link, flush=True)
raise SystemExit(cbhf.cli.main(["demo", "--rate", "50"]))
"""


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
def test_the_demo_opens_both_pages_on_live_traffic_and_leaves_nothing(tmp_path, until):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", PROGRAM]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            opened = (re.match(r"opened (\S+)/(\w*)#token=(\S+)", line) for line in process.stdout)
            found = filter(None, opened)
            dashboard, review = next(found), next(found)
            assert (dashboard[2], review[2]) == ("dashboard", "")
            owner, expert = (Client(m[1], m[3], trust_env=False) for m in (dashboard, review))
            assert expert.request("GET", "session")["role"] == "expert"
            before = owner.request("GET", "stats")
            assert len(before["days"]) >= 10
            until(lambda: owner.request("GET", "stats")["answers"] > before["answers"])
            assert owner.request("GET", "stats")["rewards"] > before["rewards"]
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert list(tmp_path.iterdir()) == []
