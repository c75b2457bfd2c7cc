"""The manual's examples run, its commands parse, and its notebooks execute.

`./dev docs` checks the links between the pages.
"""

import re
import shlex
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from cyclopts import App

from cbhf.cli import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
FOLLOWED = ["docs/start.md", "docs/guides/tickets.md"]
"""The pages whose commands are run too, since they need nothing but the folder examples/."""

BLOCK = re.compile(
    r"^<!-- setup\n(?P<setup>.*?)^-->"
    r"|^(?P<skip><!-- not run[^\n]*-->\n+)?```(?P<language>\w*)[^\n]*\n(?P<code>.*?)^```",
    re.DOTALL | re.MULTILINE,
)


def blocks(page):
    """The language, first line and code of each block that is not marked `<!-- not run: … -->`.

    A comment that starts with the line `<!-- setup` holds Python that readers need not see.
    """
    text = page.read_text("utf-8")
    for block in BLOCK.finditer(text):
        if block["setup"]:
            yield "python", text.count("\n", 0, block.start("setup")), block["setup"]
        elif not block["skip"]:
            yield block["language"], text.count("\n", 0, block.start("code")), block["code"]


def commands(script):
    """The arguments of each `cbhf` command in a shell script."""
    for line in script.replace("\\\n", " ").splitlines():
        for command in re.findall(r"(?:^|&& )(?:\w+=\S+ )*cbhf ((?:(?! [&|>#]).)*)", line):
            yield shlex.split(command)


def pages_with(language):
    pages = [page for page in PAGES if any(block[0] == language for block in blocks(page))]
    return pytest.mark.parametrize("page", pages, ids=name)


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture
def _in_a_clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    # No example may spend a developer's key, or reach their service.
    for variable in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "CBHF_TOKEN", "CBHF_URL"):
        monkeypatch.delenv(variable, raising=False)


@pages_with("python")
@pytest.mark.usefixtures("_in_a_clone")
def test_the_examples_of_a_page_run_in_order(page, monkeypatch):
    with ExitStack() as cleanup:
        names = {"__name__": "__main__", "monkeypatch": monkeypatch, "cleanup": cleanup}
        for language, line, code in blocks(page):
            if language == "python":
                exec(compile("\n" * line + code, page, "exec"), names)
            elif language == "sh" and name(page) in FOLLOWED:
                for arguments in commands(code):
                    # The others wait for a person.
                    if arguments[0] not in ("demo", "review", "serve"):
                        assert main(arguments) == 0


@pages_with("sh")
def test_the_commands_of_a_page_are_understood(page):
    app = App()
    for command in COMMANDS:
        app.command(f"cbhf.cli.{command}:{command}", name=command)
    for language, _, code in blocks(page):
        for arguments in commands(code) if language == "sh" else ():
            app.parse_args(arguments, exit_on_error=False, print_error=False)


def test_commands_are_found_in_a_script():
    script = "A=1 cbhf run \\\n x  # why\ncbhf fit 'a b' && cbhf report | head\necho cbhf data"
    assert list(commands(script)) == [["run", "x"], ["fit", "a b"], ["report"]]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("notebook", sorted((ROOT / "examples").glob("*.ipynb")), ids=name)
@pytest.mark.usefixtures("_in_a_clone")
def test_a_notebook_runs(notebook):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    cells = nbformat.read(notebook, as_version=4)
    nbclient.execute(cells, cwd=Path("examples").resolve())
    shown = [output.get("data", {}) for cell in cells.cells for output in cell.get("outputs", ())]
    assert any("<b>Bandit</b>" in output.get("text/html", "") for output in shown)
