import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import cbhf
from cbhf import study
from cbhf.cli import main

NAME = "=1+1 <script>$x^$ & 50%_{}/.."
KINDS = ["regret", "learning", "quality", "bubbles", "questions", "cost", "regret-split"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    grids = {
        "entropy": {"gate": ["entropy:1", "entropy:2.9", "entropy:9"]},
        "periodic": {"gate": "periodic:10"},
        "rival": {
            "baseline": True,
            "agent": "tamer",
            "gate": "always",
            "feedback": "rm",
            "expert": 1,
        },
    }
    axes = {"feedback": ["ar", "rm"], "expert": [0.3, 0.9], "rounds": 200, "seeds": 2}
    data = replace(cbhf.load("demo"), name=NAME)
    study.sweep({"title": NAME, "data": data, "evaluations": 2, "grid": grids, **axes}, out, jobs=1)
    assert main(["report", str(out)]) == 0
    return out


def test_every_figure_is_a_png_and_a_pdf_and_is_in_the_page(folder):
    for form, start in (("png", b"\x89PNG"), ("pdf", b"%PDF")):
        files = list(folder.glob(f"figures/*.{form}"))
        assert {path.name.partition("-1-1")[0] for path in files} == set(KINDS)
        assert all(path.read_bytes().startswith(start) for path in files)
    links = re.findall(r'(?:src|href)="(.{5})', (folder / "report.html").read_text("utf-8"))
    assert [link for link in links if not link.startswith("#")] == ["data:"] * len(KINDS)


def test_the_tables_hold_what_the_runs_measured(folder):
    demo, settings = cbhf.load("demo"), {"gate": "periodic:10", "feedback": "rm"}
    runs = [cbhf.simulate(demo, **settings, expert=0.3, rounds=200, seed=seed) for seed in (0, 1)]
    held_out = np.array([run.summary["held_out"] for run in runs])
    for name, values in (("table-1", 200 * (1 - held_out)), ("table-2", held_out)):
        table = pl.read_csv(folder / f"tables/{name}.csv").filter(**settings, quality=0.3)
        expected = (values.mean(), values.std(ddof=1), 0.1, 2)
        assert table.select("mean", "sd", "questions", "seeds").row(0) == pytest.approx(expected)
    cell = rf"{held_out.mean():.3f} $\pm$ {held_out.std(ddof=1):.3f} (10\%)"
    assert cell in (folder / "tables/table-2.tex").read_text("utf-8")
    rivals = pl.read_csv(folder / "tables/against-baselines.csv")["against"]
    assert rivals.to_list() == ["no expert", "tamer"] * 8


def test_a_name_stays_text_in_the_page_the_sheets_and_the_latex(folder):
    assert "<script" not in (folder / "report.html").read_text("utf-8")
    assert set(pl.read_csv(folder / "tables/settings.csv")["data"]) == {f"'{NAME}"}
    escaped = r"\$x\textasciicircum{}\$ \& 50\%\_\{\}"
    assert escaped in (folder / "tables/settings.tex").read_text("utf-8")


def test_a_later_report_drops_its_own_outdated_files_and_says_what_it_left_out(tmp_path):
    grid = {"data": "demo", "seeds": 1}
    study.sweep(grid | {"rounds": 1}, tmp_path, jobs=1)
    study.report(tmp_path)
    (tmp_path / "figures" / "mine.png").touch()
    study.sweep(grid | {"gate": "never", "rounds": 30}, tmp_path, jobs=1)
    assert "Left out: 1 earlier run" in study.report(tmp_path, measure="reward").read_text("utf-8")
    assert {path.stem for path in tmp_path.glob("figures/*")} == {"mine", "regret-demo"}
    with pytest.raises(ValueError, match="evaluations = 1"):
        study.report(tmp_path, measure="held_out_sampled")


def test_a_folder_without_a_study_is_one_line(tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == 2
    assert "holds no study" in capsys.readouterr().err
