import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import cbhf
from cbhf import study
from cbhf.cli import main
from cbhf.study import figures, reporting
from cbhf.study.captions import FigureText
from cbhf.study.latex import latex
from cbhf.study.tables import Bold, ReportTable

NAME = "=1+1 <script>$x^$ & 50%_{}/.."
KINDS = [
    "agents-regret",
    "agents-questions",
    "regret",
    "learning",
    "quality",
    "bubbles",
    "questions",
    "cost",
    "regret-split",
]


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


def wide_table(name):
    numbers = [Bold("0.123 ± 0.045 (10%)"), *["−0.123 ± 0.045 (10%)"] * 9]
    rows = [[name, "agent", "gate", f"row{row}", *numbers] for row in range(90)]
    header = [*"abcd", *(f"q{column}" for column in range(10))]
    return ReportTable("wide", "Wide", "A caption.", pl.DataFrame(), header, rows, sparse=True)


def test_a_large_table_is_cut_into_blocks_that_lose_no_cell():
    text = latex(wide_table("data"))
    assert (text.count("0.123"), text.count("row89"), text.count("q9")) == (900, 3, 3)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="it needs pdflatex")
@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_the_latex_compiles_and_fits_the_page(folder, tmp_path, columns):
    odd = "[*" + "".join(map(chr, range(128))) + " é数😀"
    tables = [latex(wide_table(odd)), *(x.read_text("utf-8") for x in folder.glob("tables/*.tex"))]
    head = rf"\documentclass[{columns}]{{article}}\usepackage{{booktabs,graphicx}}"
    lines = [head, r"\begin{document}", *tables, r"\end{document}"]
    (tmp_path / "all.tex").write_text("\n".join(lines), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    assert b"Overfull" not in done.stdout


def test_long_names_and_own_gates_are_told_apart_in_a_figure(own, monkeypatch):
    gates = "class Early:\n  def ask(self, m): return m.round < 5\nclass Other(Early): ..."
    Path(f"{own}_gates.py").write_text(gates)
    agents = [
        f"{own}:Fixed:sleep=0.000000000000000000000000000000000000000000,fail={n}" for n in (7, 8)
    ]
    grid = {
        "data": "demo",
        "agent": agents,
        "gate": [f"{own}_gates:{x}" for x in ("Early", "Other")],
    }
    study.sweep(grid, "out", rounds=10, seeds=1, jobs=1)
    drawn = []
    monkeypatch.setattr(figures, "_saved", lambda figure, form: drawn.append(figure) or b"")
    study.report("out")
    cost = next(figure for figure in drawn if figure.texts[0].get_text().startswith("Each gate"))
    assert [re.search(r"fail=\d", axes.get_title())[0] for axes in cost.axes] == [
        "fail=7",
        "fail=8",
    ]
    assert [text.get_text()[-5:] for text in cost.legends[0].texts] == ["Early", "Other"]


def test_a_report_compares_renamed_agents_over_data_sets_at_the_width_given(tmp_path, monkeypatch):
    demo = cbhf.load("demo")
    data = [demo, replace(demo.take(np.arange(300)), name="small")]
    report = {"width": 3.25, "names": {"linucb": "LinUCB"}}
    grid = {"data": data, "agent": ["linucb", "tamer"], "rounds": 200, "seeds": 3, "report": report}
    found, drawn = study.sweep(grid, tmp_path, jobs=1), []
    monkeypatch.setattr(figures, "_saved", lambda figure, form: drawn.append(figure) or b"")
    study.report(tmp_path)

    assert {figure.get_figwidth() for figure in drawn} == {3.25}
    assert [text.get_text() for text in drawn[0].legends[0].texts] == ["LinUCB", "tamer"]
    assert "budget:0.1" in drawn[0].texts[1].get_text()
    regrets = found.filter(data="small", agent="linucb")["regret"].to_numpy()
    assert drawn[0].axes[1].lines[0].get_ydata()[-1] == pytest.approx(regrets.mean())

    summary = pl.read_csv(tmp_path / "tables/summary.csv").filter(measure="cumulative regret")
    row = summary.filter(series="LinUCB", data="small").row(0, named=True)
    interval = stats.ttest_1samp(regrets, 0).confidence_interval()
    assert (row["low"], row["high"]) == pytest.approx(tuple(interval))
    rival = found.filter(data="small", agent="tamer")["regret"].mean()
    assert row["rank"] == 1 + (rival < regrets.mean())
    assert row["mean_rank"] == summary.filter(series="LinUCB")["rank"].mean()


def test_an_agent_is_one_series_though_each_data_set_has_its_own_threshold(tmp_path, monkeypatch):
    grids = {
        "a": {"data": "linear", "gate": "entropy:1.0", "expert": [0.3, 0.9]},
        "b": {"data": "logistic", "gate": "entropy:1.5"},
    }
    shared = {"agent": ["linucb", "lints"], "rounds": 30, "seeds": 1}
    study.sweep({"grid": grids, **shared}, tmp_path, jobs=1)
    monkeypatch.setattr(reporting, "figures", lambda *given: [])
    study.report(tmp_path)
    summary = pl.read_csv(tmp_path / "tables/summary.csv")
    assert set(summary["series"]) == {"linucb", "lints"}
    assert summary["mean_rank"].null_count() == 0


def test_the_bound_is_held_against_the_regret_with_nothing_fitted(folder):
    setting = {"gate": "periodic:10", "feedback": "ar"}
    regret = study.results(folder).filter(**setting, quality=0.9)["regret_unasked"].mean()
    table = pl.read_csv(folder / "tables/bound.csv").filter(**setting, rounds="unasked")
    assert table["T"].item() == pytest.approx(regret / np.sqrt(0.9 * 200 * 20 * np.log(200)))


def test_a_later_report_drops_its_own_outdated_files_and_says_what_it_left_out(tmp_path, capsys):
    grid = {"data": "demo", "seeds": 1}
    study.sweep(grid | {"rounds": 1}, tmp_path, jobs=1)
    study.report(tmp_path)
    (tmp_path / "figures" / "mine.png").touch()
    study.sweep(grid | {"gate": "never", "rounds": 30}, tmp_path, jobs=1)
    assert main(["report", str(tmp_path), "--measure", "reward"]) == 0
    for said in (capsys.readouterr().err, (tmp_path / "report.html").read_text("utf-8")):
        assert "Left out: 1 earlier run" in said
    assert {path.stem for path in tmp_path.glob("figures/*")} == {
        "mine",
        "regret-demo",
        "agents-regret-demo",
    }
    with pytest.raises(ValueError, match="evaluations = 1"):
        study.report(tmp_path, measure="held_out_sampled")


def test_a_folder_without_a_study_is_one_line(tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == 2
    assert "holds no study" in capsys.readouterr().err


def test_a_folder_of_format_1_opens_and_is_reported(tmp_path):
    saved = Path(__file__).with_name("saved")
    found = study.results(saved).select("gate", "seed", "questions")
    assert found.rows() == [("never", 0, 0), ("never", 1, 0), ("always", 0, 10), ("always", 1, 10)]
    study.report(saved, tmp_path)
    (row,) = pl.read_csv(tmp_path / "tables/against-baselines.csv").to_dicts()
    runs = pl.read_parquet(saved / "runs/*.parquet")
    always, never = (runs.filter(gate=gate)["held_out"].mean() for gate in ("always", "never"))
    assert row["difference"] == pytest.approx(always - never)


def test_a_folder_of_format_2_opens_with_its_pseudo_regret_and_its_names(tmp_path, monkeypatch):
    saved = Path(__file__).with_name("saved") / "format-2"
    assert study.results(saved)["regret"].to_list() == [9, 14, 5, 14]
    monkeypatch.setattr(figures, "_saved", lambda figure, form: b"")
    study.report(saved, tmp_path)
    regret = pl.read_csv(tmp_path / "tables/summary.csv").filter(measure="cumulative regret")
    assert regret["series"].to_list() == ["LinUCB · periodic:5", "LinUCB · no expert"]
    assert regret["mean"].to_list() == pytest.approx([7.644718, 10.212111])


def test_a_caption_explains_the_terms_that_its_figure_uses_and_no_others():
    text = FigureText("Title", "Rewards are far apart.", "threshold λ", "reward")
    caption = text.full_caption(["rm · periodic:10"])
    assert all(words in caption for words in ("Under rm", "every nth round", "exceeds λ"))
    assert not any(words in caption for words in ("Under ar", "probability q", "budget"))
