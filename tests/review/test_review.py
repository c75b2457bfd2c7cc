import io
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

import cbhf
from cbhf.cli import main
from cbhf.review.files import ReviewFiles

WORDS = {
    "billing": ["invoice", "charge", "refund", "fee"],
    "cards": ["card", "chip", "pin", "expired"],
    "fraud": ["stolen", "scam", "stranger", "hacked"],
}


@pytest.fixture
def tickets(tmp_path, monkeypatch):
    """The right queue of each row of tickets.csv."""
    monkeypatch.chdir(tmp_path)
    draw = random.Random(0)
    queues = draw.choices(list(WORDS), k=300)
    texts = [f"please help with {' '.join(draw.sample(WORDS[q], 3))} today" for q in queues]
    pl.DataFrame({"id": range(300), "text": texts}).write_csv("tickets.csv")
    return queues


@pytest.fixture
def review(monkeypatch, capsys):
    def run(typed, *arguments, file="tickets.csv", actions="billing,cards,fraud", status=0):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        start = ["--actions", actions] if actions else []
        assert main(["review", file, *start, "--out", "routed.csv", *arguments]) == status
        return "".join(capsys.readouterr())

    return run


def routed():
    return pl.read_csv("routed.csv", infer_schema=False)


def by_expert():
    return routed().filter(chosen_by="expert")


def test_a_few_answers_route_every_row(tickets, tmp_path):
    files = ReviewFiles(tmp_path / "tickets.csv", tmp_path / "routed.csv", list(WORDS), 0.95)
    while doubt := files.review.next():
        files.review.answer(doubt.row, [list(WORDS).index(tickets[doubt.row])])
    assert 3 <= files.review.answered <= 30
    result = files.write()
    assert routed().columns == ["id", "text", "action", "confidence", "chosen_by"]
    assert routed()["action"].to_list() == tickets
    assert 0.8 < result.filter(chosen_by="bandit")["confidence"].mean() <= 1


def test_shared_boilerplate_does_not_end_the_review_after_one_answer(tickets, tmp_path):
    greeting = "Dear team, thank you for your time, with kind regards and my very best wishes: "
    pl.read_csv("tickets.csv").with_columns(text=greeting + pl.col("text")).write_csv("tickets.csv")
    files = ReviewFiles(tmp_path / "tickets.csv", tmp_path / "routed.csv", list(WORDS), 0.95)
    while files.review.answered < 30 and (doubt := files.review.next()):
        files.review.answer(doubt.row, [list(WORDS).index(tickets[doubt.row])])
        if files.review.answered == 1:
            assert files.write().filter(chosen_by="bandit")["confidence"].max() < 0.6
    assert (files.write()["action"] == pl.Series(tickets)).mean() > 0.95


def test_quitting_and_resuming_gives_what_one_sitting_does(tickets, review, tmp_path):
    review("1\ncards\nq\n")
    assert "Going on after 2 answers" in review("FRA\n")
    assert "add --questions" in review("2\n", "--questions", "4")
    in_parts = routed()
    for file in tmp_path.glob("routed*"):
        file.unlink()
    review("1\n2\n3\n2\n1\n", "--questions", "4")
    assert routed().equals(in_parts)
    assert len(in_parts) == 300


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_ctrl_c_at_the_prompt_stops_at_once_and_keeps_the_answers(tickets):
    # A shell ignores SIGINT in what it runs in the background, so the program sets the handler.
    program = "import signal; signal.signal(2, signal.default_int_handler)"
    arguments = ["review", "tickets.csv", "--actions", "billing,cards,fraud", "--out", "routed.csv"]
    command = [sys.executable, "-u", "-c", f"{program}; import cbhf.cli as c; c.main({arguments})"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b"cards\n")
        process.stdin.flush()
        prompts = (line for line in process.stdout if b"with commas between" in line)
        next(prompts), next(prompts)
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=10) == 0
    assert set(by_expert()["action"]) == {"cards"}


def test_an_undone_answer_leaves_no_trace(tickets, review, tmp_path):
    review("1\n3\nu\nnothing like it\nd\n?\n2\n")
    corrected = routed()
    for file in tmp_path.glob("routed*"):
        file.unlink()
    review("1\n2\n")
    assert routed().equals(corrected)


def test_answers_outlast_sorting_the_file(tickets, review):
    review("1\ns\n2,3\n")
    before = by_expert().sort("id")
    assert set(before["action"]) == {"billing", "cards"}
    pl.read_csv("tickets.csv").reverse().write_csv("tickets.csv")
    review("q\n")
    assert by_expert().sort("id").equals(before)


@pytest.mark.parametrize(("actions", "typed"), [("S,M,L", "s"), ("3,2,1", "1"), ("q,r", "q")])
def test_a_name_that_looks_like_a_command_or_a_number_means_its_action(
    tickets, review, actions, typed
):
    review(f"{typed}\n/q\n", actions=actions)
    assert {name.lower() for name in by_expert()["action"]} == {typed}


def test_text_stays_text_in_the_terminal_and_the_file(tickets, review):
    texts = [f"=HYPERLINK({n}) [bold]big[/bold] \x1b]0;title\x07 and more" for n in range(5)]
    pl.DataFrame({"text": texts, "action": ["-5"] * 5}).write_csv("tickets.csv")
    printed = review("1\n", actions="[red]a,@b")
    assert "[bold]big[/bold] \\x1b" in printed
    assert "[red]a" in printed
    assert "\x1b" not in printed
    assert routed()["text"].str.starts_with("'=").all()
    assert routed()["action"].to_list() == ["-5"] * 5
    assert set(routed()["cbhf_action"]) <= {"[red]a", "'@b"}


def test_the_input_keeps_its_own_columns_names_and_cells(tickets, review, tmp_path):
    lines = [" Text ,Tag,Tag,", "my card is lost now, a ,b,007", "the invoice has a fee,c,d,x"]
    (tmp_path / "odd.csv").write_text("\n".join(lines))
    review("q\n", file="odd.csv")
    written = (tmp_path / "routed.csv").read_text().splitlines()
    assert [line.rsplit(",", 3)[0] for line in written] == lines


def test_nested_fields_are_written_back_nested(tmp_path):
    texts = ["my card is lost now", "the invoice has a fee"]
    table = pl.DataFrame({"ticket": [{"text": text, "amount": 3} for text in texts]})
    table.write_ndjson(tmp_path / "in.jsonl")
    ReviewFiles(tmp_path / "in.jsonl", tmp_path / "out.parquet", list(WORDS), 0.95).write()
    assert pl.read_parquet(tmp_path / "out.parquet")[:, :-3].equals(table)


def test_none_of_these_gives_the_fallback(tickets, review):
    assert "n none of these" in review("n\nq\n", "--fallback", "other")
    assert set(by_expert()["action"]) == {"other"}


def test_labels_in_the_file_are_kept_and_learned(tickets, review):
    queues = pl.Series([queue.upper() for queue in tickets[:60]] + [None] * 240)
    pl.read_csv("tickets.csv").with_columns(queue=queues).write_csv("tickets.csv")
    review("", "--label", "queue", "--questions", "0", "--save", "model.cbhf")
    assert routed()["action"].to_list() == tickets
    assert routed()["chosen_by"].to_list() == ["file"] * 60 + ["bandit"] * 240
    assert cbhf.Bandit.load("model.cbhf").best("a stranger hacked me") == "fraud"
    assert "line" in review("", "--label", "queue", actions="billing,cards", status=2)


@pytest.mark.parametrize("form", [str, lambda text: {"text": text}])
def test_a_bandit_that_is_sure_asks_nothing(tickets, review, form):
    bandit = cbhf.Bandit(list(WORDS), gate="always")
    for text, queue in zip(pl.read_csv("tickets.csv")["text"], tickets, strict=True):
        bandit.advise(bandit.decide(form(text)), queue)
    bandit.save("model.cbhf")
    assert "Question" not in review("", "--from", "model.cbhf", "--sure", "0.7", actions=None)
    assert routed()["action"].to_list() == tickets


def test_no_file_of_the_users_is_overwritten(tickets, review, tmp_path):
    (tmp_path / "routed.csv").write_text("mine")
    assert "exists" in review("1\n", status=2)
    assert "exists" in review("1\n", file="routed.csv", status=2)
    assert (tmp_path / "routed.csv").read_text() == "mine"


def test_an_edited_result_is_not_overwritten_and_its_answers_are_kept(tickets, review, tmp_path):
    review("1\n")
    (tmp_path / "routed.csv").write_text("edited")
    assert "move it away" in review("1\n", status=2)
    (tmp_path / "routed.csv").unlink()
    assert "Going on after 1 answer" in review("q\n")


@pytest.mark.parametrize(
    ("encoding", "options", "start"),
    [
        ("utf-8", [], b"text"),
        ("utf-8-sig", [], b"\xef\xbb\xbftext"),
        ("cp1252", ["--encoding", "cp1252"], b"\xef\xbb\xbftext"),
    ],
)
def test_a_file_from_excel_goes_back_as_excel_can_read_it(
    tickets, review, tmp_path, encoding, options, start
):
    (tmp_path / "excel.csv").write_text("text\nmy café’s card\nthe £5 fee\n", encoding)
    review("q\n", *options, file="excel.csv")
    assert (tmp_path / "routed.csv").read_bytes().startswith(start)
    assert routed()["text"].to_list() == ["my café’s card", "the £5 fee"]


def test_a_review_of_version_1_goes_on(tmp_path, monkeypatch, capsys):
    shutil.copytree(Path(__file__).with_name("saved"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO("fraud\nq\n"))
    options = ["--actions", "billing,cards,fraud", "--out", "review-v1.csv"]
    assert main(["review", "tickets.csv", *options]) == 0
    printed = capsys.readouterr().out
    assert "Going on after 2 answers" in printed
    assert "not used" not in printed
    routed = pl.read_csv("review-v1.csv", infer_schema=False)
    assert routed["amount"].to_list() == ["12.50", None, "900", "3", "0", "7"]
    answered = dict(routed.filter(chosen_by="expert").select("id", "action").rows())
    assert (answered.pop("3"), answered.pop("4")) == ("cards", "billing")
    assert list(answered.values()) == ["fraud"]
