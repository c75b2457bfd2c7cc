import json

import pytest

from cbhf.cli import main


@pytest.fixture
def cbhf(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CBHF_DATA", str(tmp_path))

    def run(*arguments, status=0):
        assert main(["data", *map(str, arguments)]) == status
        output = capsys.readouterr()
        return output.err if status else output.out

    return run


def test_list_gives_shapes_credits_and_what_is_ready(cbhf):
    text = cbhf("list")
    assert all(word in text for word in ("bibtex", "7,395", "1,836", "Katakis", "CC BY 4.0"))
    assert [x["name"] for x in json.loads(cbhf("list", "--json")) if x["ready"]] == ["demo"]


def test_fetch_prints_where_the_files_are(cbhf, shared, monkeypatch):
    paths = [shared(f"bibtex/bibtex{end}") for end in ("-train.arff", "-test.arff", ".xml")]
    monkeypatch.setenv("CBHF_DATA", str(shared("bibtex").parent))
    assert cbhf("fetch", "bibtex").splitlines() == list(map(str, paths))
    assert "must be one of" in cbhf("fetch", "nothing", status=2)


def test_info_counts_the_training_and_the_test_rows(cbhf, shared):
    train, test = shared("bibtex/bibtex-train.arff"), shared("bibtex/bibtex-test.arff")
    info = json.loads(cbhf("info", train, "--test", test, "--json"))
    counts = [info[key] for key in ("rows", "features", "actions", "values", "labels")]
    assert (counts, info["test"]["rows"]) == ([4880, 1836, 159, 334_250, 11_616], 2515)
    assert "labels from bibtex.xml" in cbhf("info", train)


def test_info_shows_how_each_column_was_read(cbhf, tmp_path):
    rows = "".join(f"{n % 7 / 2},{'xy'[n % 2]},{n % 5},{'abc'[n % 3]}\n" for n in range(60))
    (tmp_path / "a.csv").write_text("amount,[red]tier,note,queue\n" + rows)
    options = ("info", "a.csv", "--label", "queue", "--ignore", "note")
    kinds = {x["name"]: x["kind"] for x in json.loads(cbhf(*options, "--json"))["columns"]}
    assert len({kinds[name] for name in ("amount", "[red]tier", "note", "queue")}) == 4
    assert "[red]tier" in cbhf(*options)


def test_names_from_a_file_cannot_steer_the_terminal(cbhf, tmp_path):
    (tmp_path / "a").write_text("@relation r\n@attribute class {'\x1b[2J'}\n@data\n'\x1b[2J'\n")
    assert r"\x1b[2J (100.0%)" in cbhf("info", "a")


def test_convert_keeps_the_counts_and_the_test_rows(cbhf):
    assert "wrote a-test.svm.gz" in cbhf("convert", "demo", "a.svm.gz")
    cbhf("convert", "a.svm.gz", "b", "--test", "a-test.svm.gz", "--to", "xc", "--test-out", "c")
    before = json.loads(cbhf("info", "demo", "--json"))
    after = json.loads(cbhf("info", "b", "--test", "c", "--json"))
    assert all(before[key] == after[key] for key in before.keys() - {"name", "notes"})


def test_bad_input_is_one_line_and_writes_nothing(cbhf, tmp_path):
    (tmp_path / "a.txt").write_text("1 1:1\n")
    assert "is a file being read" in cbhf("convert", "a.txt", "./a.txt", status=2)
    assert "or pass --to" in cbhf("convert", "a.txt", "b.csv", status=2)
    (tmp_path / "a.txt").write_text("1 1:1\n2 1:x\n")
    error = cbhf("convert", "a.txt", "b.txt", status=2)
    assert error == 'error: a.txt, line 2: "x" is not a number\n'
    assert [path.name for path in tmp_path.iterdir()] == ["a.txt"]
