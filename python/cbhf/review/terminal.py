"""Asks a review's questions in the terminal. Each reply is a line, so it can come from a pipe."""

import re
import signal
import threading
import unicodedata
from collections.abc import Sequence

import numpy as np
from rich.console import Console
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from cbhf.encoding.action_names import action_key
from cbhf.review.files import ReviewFiles
from cbhf.review.routing import UncertainRow

_MENU = 9
_LONGEST_CELL = 2000
_COMMANDS = {"s": "skip", "u": "undo", "q": "quit", "?": "list"}
_NONE_OF_THESE = {"n": "none of these"}


def plain(value: object, style: str = "") -> Text:
    r"""Make a value safe to print: neither markup nor control characters in it take effect.

    >>> plain("[red]\x1b[2J").plain
    '[red]\\x1b[2J'
    """
    safe = (
        ascii(char)[1:-1] if _is_control(char) else char
        for char in str(value).replace("\r\n", "\n").replace("\t", " ")
    )
    return Text("".join(safe), style)


def _is_control(char: str) -> bool:
    reorders = unicodedata.bidirectional(char) in ("LRO", "RLO", "LRE", "RLE", "LRI", "RLI", "FSI")
    return reorders or (unicodedata.category(char) == "Cc" and char != "\n")


def _folded(name: str) -> str:
    return action_key(name.replace("_", " "))


def matches(typed: str, actions: Sequence[str]) -> list[int]:
    """The position of the action with this name or, failing that, of all that hold these words.

    >>> matches("lost CARD", ["card_lost", "card_lost_abroad", "fraud"])
    [0, 1]
    """
    if typed in actions:
        return [actions.index(typed)]
    names, wanted = [_folded(name) for name in actions], _folded(typed)
    exact = [place for place, name in enumerate(names) if name == wanted]
    words = wanted.split()
    return exact or [place for place, name in enumerate(names) if all(w in name for w in words)]


class Terminal:
    """Asks until the budget is spent, the bandit is sure, or the expert leaves."""

    def __init__(self, files: ReviewFiles, budget: int, console: Console) -> None:
        self.files, self.review, self.budget, self.console = files, files.review, budget, console
        self.actions = self.review.actions
        # A name always means its action, so numbers and letters give way to names that look alike.
        self.numbered = not any(name.isdecimal() for name in self.actions)
        self.commands = _COMMANDS if self.review.fallback is None else _NONE_OF_THESE | _COMMANDS
        self.slash = "/" * any(name.lower() in self.commands for name in self.actions)

    def run(self) -> bool:
        """Ask the questions, and return whether the review came to its end."""
        if threading.current_thread() is threading.main_thread():
            # polars installs a handler under which the system resumes an interrupted read, so
            # Ctrl-C at the prompt would do nothing until Enter. Python's own handler ends the read.
            signal.signal(signal.SIGINT, signal.getsignal(signal.SIGINT))
        try:
            return self._ask_all()
        except (EOFError, KeyboardInterrupt):
            self.console.print()
            return False

    def _ask_all(self) -> bool:
        while self.review.answered < self.budget and (question := self.review.next()):
            reply = self._ask(question)
            if reply == "quit":
                return False
            if isinstance(reply, list):
                self.review.answer(question.row, reply)
                said = ", ".join(self.actions[place] for place in reply)
                self.console.print(plain(f"✓ {said}" if reply else "Skipped", "green"))
            else:
                self.review.undo()
            self.files.save_answers()
        return True

    def _ask(self, question: UncertainRow) -> list[int] | str:
        """Prompt until the reply is understood: the right actions, or "undo" or "quit"."""
        self._show_row(question.row)
        likeliest = np.argsort(-question.belief, kind="stable").tolist()
        # Where all the actions fit, each keeps its number from one question to the next.
        menu = likeliest[:_MENU] if len(likeliest) > _MENU else sorted(likeliest)
        while True:
            self._show_menu(menu, question)
            typed = self.console.input("[bold cyan]›[/] ").strip()
            word = typed.lower().removeprefix("/")
            command = self.commands.get(word, word if word in self.commands.values() else None)
            if _folded(typed) in map(_folded, self.actions):
                return matches(typed, self.actions)[:1]
            if command == "none of these" and self.review.fallback is not None:
                return [self.review.fallback]
            if command == "list":
                menu = sorted(likeliest, key=self.actions.__getitem__)
            elif command:
                return [] if command == "skip" else command
            elif typed:
                found = [self._find(part, menu) for part in self._parts(typed)]
                if found and all(len(places) == 1 for places in found):
                    return list(dict.fromkeys(places[0] for places in found))
                several = max(found, key=len, default=[])
                menu = sorted(several, key=likeliest.index) if len(several) > 1 else menu
                words = "Several actions match:" if len(several) > 1 else "No action matches that."
                self.console.print(words, style="yellow")

    def _parts(self, typed: str) -> list[str]:
        parts = re.split(r"[,\s]+" if re.fullmatch(r"[\d,\s]+", typed) else ",", typed)
        return [part.strip() for part in parts if part.strip()]

    def _find(self, part: str, menu: list[int]) -> list[int]:
        if not part.isdecimal():
            return matches(part, self.actions)
        if not self.numbered:
            return [self.actions.index(part)] if part in self.actions else []
        return [place for number, place in enumerate(menu, 1) if str(number) == part]

    def _show_row(self, row: int) -> None:
        cells = Table.grid(padding=(0, 2))
        cells.add_column(style="dim", max_width=24, overflow="fold")
        cells.add_column(overflow="fold")
        for name, value in self.files.table.frame.row(row, named=True).items():
            if value is not None:
                text = str(value)
                cells.add_row(
                    plain(name), plain(text[:_LONGEST_CELL] + "…" * (len(text) > _LONGEST_CELL))
                )
        title = f"Question {self.review.answered + 1:,} of at most {self.budget:,}"
        place = plain(self.files.table.place(row))
        self.console.print()
        self.console.print(
            Panel(cells, title=title, title_align="left", subtitle=place, subtitle_align="right")
        )

    def _show_menu(self, menu: list[int], question: UncertainRow) -> None:
        lines = Table.grid(padding=(0, 2))
        for style, justify in (("bold cyan", "right"), ("", "left"), ("dim", "right")):
            lines.add_column(style=style, justify=justify, overflow="fold")  # type: ignore[arg-type]
        for number, place in enumerate(menu, 1):
            key = f"{number:>3}" if self.numbered else "  •"
            lines.add_row(key, plain(self.actions[place]), f"{question.belief[place]:.0%}")
        commands = " · ".join(f"{self.slash}{key} {name}" for key, name in self.commands.items())
        self.console.print(lines)
        what = "Numbers or names" if self.numbered else "Names"
        self.console.print(f"{what}, with commas between · {commands}", style="dim")
