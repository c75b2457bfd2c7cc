import csv
import datetime as dt
import gzip
import io
import json
import zipfile

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import cbhf
from cbhf.data.tables import open_table, read_frame, read_table

HEADER = ["amount", "text", "queue"]
ROWS = [
    ["12.5", "card lost, in Zürich", "cards"],
    [None, 'the "invoice" is\nwrong', "billing"],
    ["7", "PIN blocked", "cards"],
]


def written(rows, **dialect):
    csv.writer(out := io.StringIO(), **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


CLEAN = written([HEADER, *ROWS])
BODY = written(ROWS)


@pytest.fixture
def file(tmp_path):
    def write(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def workbook(**sheets):
    with xlsxwriter.Workbook(out := io.BytesIO(), {"default_date_format": "d/m/yy"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return out.getvalue()


FORMS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": written([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "semicolons": written([HEADER, *ROWS], delimiter=";"),
    "pipes": written([HEADER, *ROWS], delimiter="|"),
    "sep line": "sep=;\n" + written([HEADER, *ROWS], delimiter=";"),
    "quoted, spaced": written([HEADER, *ROWS], quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "title": "Tickets\n\n" + CLEAN,
    "title with a comma": "Tickets, March\n\n" + CLEAN,
    "padded title": "Tickets,,\n,,\n" + CLEAN,
    "comments": "# Exported, today\n# Source: desk\n" + CLEAN,
    "group names": "Values,Words,\n" + CLEAN,
    "empty rows": "\n" + written([HEADER, [], ROWS[0], [" "], ["", "", ""], *ROWS[1:]]) + "\n\n",
    "trailing separator": written([[*row, ""] for row in [HEADER, *ROWS]]),
    "trailing separator in the rows": written([HEADER, *([*row, ""] for row in ROWS)]),
    "header again": written([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "total": CLEAN + "Total,19.5,\n",
    "totals in the label column": CLEAN + "19.5,-,cards Total\n2E+1,All,Gesamtergebnis\n",
    "backslashes": written(
        [HEADER, *ROWS], quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\"
    ),
    "rule": written([HEADER, ["------", "----", ":---"], *ROWS]),
    "joined files with marks": (
        written([HEADER, ROWS[0]]) + "\ufeff" + written([HEADER, *ROWS[1:]])
    ),
    "code fence": f"```csv\n{CLEAN}```\n",
    "xlsx": workbook(data=[HEADER, [12.5, *ROWS[0][1:]], ROWS[1], [7, *ROWS[2][1:]]]),
    "xlsx, off the corner": workbook(
        notes=[["Read me"]], data=[["Title"], [], *([None, *row] for row in [HEADER, *ROWS])]
    ),
    "json lines": "".join(json.dumps(dict(zip(HEADER, r, strict=True))) + "\n\n" for r in ROWS),
    "json array": json.dumps([dict(zip(HEADER, row, strict=True)) for row in ROWS], indent=1),
}
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
FORMS |= {
    "json, wrapped": json.dumps({"version": 2, "examples": RECORDS}, indent=1),
    "json, wrapped twice on one line": json.dumps({"data": {"items": RECORDS}, "tags": ["a"]}),
    "json, beside a shorter list": json.dumps({"links": [{"rel": "next"}], "rows": RECORDS}),
    "json, objects in turn": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "json, lists of cells": json.dumps(dict(zip(HEADER, zip(*ROWS, strict=True), strict=True))),
    **{
        f"json, pandas {orient}": pd.DataFrame(RECORDS).to_json(orient=orient)
        for orient in ("columns", "index", "split")
    },
}
FORMS["json array, commented"] = "// Exported\n" + FORMS["json array"]


@pytest.mark.parametrize("expected", [[], ["Queue"]])
@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_users_save_it_gives_the_clean_frame(file, form, expected):
    frame = read_frame(file(FORMS[form]), expected=expected)
    assert (frame.columns, frame.rows()) == (HEADER, list(map(tuple, ROWS)))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('a,b\n5" disk,x\nplain,y\n', [('5" disk', "x"), ("plain", "y")]),
        ('a,b\n5" disk,x\n7" reel,y\n', [('5" disk', "x"), ('7" reel', "y")]),
        ('a\tb\n"open\tx\nshut\ty\n', [('"open', "x"), ("shut", "y")]),
        ("a,b,c\n1,2\n3,4,5\n", [("1", "2", None), ("3", "4", "5")]),
        ("a;b\n1,5;2,5\n3,5;4,5\n", [("1,5", "2,5"), ("3,5", "4,5")]),
        ('text\nhi, all\nplain\n"a, b"\nlast\n', [("hi, all",), ("plain",), ("a, b",), ("last",)]),
        (",text\n0,hi\n1,ho\n", [("0", "hi"), ("1", "ho")]),
        ("a,b\nsum,1\nsum,2\n", [("sum", "1"), ("sum", "2")]),
        (
            "n,m,grade\n1,,average\n2,3,average\n4,5,good\n",
            [("1", None, "average"), ("2", "3", "average"), ("4", "5", "good")],
        ),
        ("a,b\npoor,1\naverage,2\ngood,3\n", [("poor", "1"), ("average", "2"), ("good", "3")]),
        ("a,b\n" + "x" * 200_000 + ",y\n", [("x" * 200_000, "y")]),
        ('a,b\n"5\\"",x\n"c:\\\\",y\n"7\\"",z\n', [('5"', "x"), ("c:\\", "y"), ('7"', "z")]),
        ('a,b\n"\\"hi, you\\"",x\n"plain",y\n', [('"hi, you"', "x"), ("plain", "y")]),
        ('a,b\n"c:\\",x\n"d:\\",y\n', [("c:\\", "x"), ("d:\\", "y")]),
        (
            "a,b\nlost card,1\nWrong Order Total,2\n",
            [("lost card", "1"), ("Wrong Order Total", "2")],
        ),
    ],
    ids=range(15),
)
def test_irregular_text_loses_no_row(file, text, rows):
    assert read_frame(file(text)).rows() == rows


@pytest.mark.parametrize("end", ["", '5" disk,x,y\n'])
def test_a_row_with_too_few_fields_is_named_but_not_one_with_a_blank(file, end):
    assert open_table(file("a,b,c\n1,2,\n\n3,4,5\n" + end)).notes == ()
    (note,) = open_table(file("a,b,c\n1,2,\n\n3,4\n5\n" + end)).notes
    assert "line 4: has 2 of the 3 fields" in note


def test_subtotals_are_dropped_wherever_they_stand(file):
    group = written([ROWS[0], ROWS[2], ["19.5", "", "Subtotal"]])
    table = open_table(file(written([HEADER]) + group * 4))
    assert table.frame["queue"].to_list() == ["cards"] * 8
    assert table.notes[0].startswith("left out 4 rows of totals")


@pytest.mark.parametrize("others", ["3,4,Subtotal\n", ",4,Total\n"])
def test_subtotal_is_kept_where_it_is_a_label(file, others):
    table = open_table(
        file("count,price,kind\n" + ("1,2,Item\n" * 4 + ",2,Subtotal\n" + others) * 3)
    )
    assert (table.frame.height, table.notes) == (18, ())


def test_the_header_of_a_wide_table_is_found_under_its_title(file):
    rows = [[f"c{at}" for at in range(3000)], *[range(3000)] * 99]
    frame = read_frame(file("A line of the title\n" * 9 + written(rows, delimiter=";")))
    assert (frame.shape, frame.columns[-1]) == ((99, 3000), "c2999")


def test_a_file_without_a_known_separator_says_so(file):
    with pytest.raises(ValueError, match="Fields must be separated by"):
        read_table(file("amount queue\n1.5 cards\n"), label="queue")


def test_a_blank_name_makes_no_code_of_a_number(file):
    data = read_table(file("x,,y\n.5,3,a\n1,3,b\n2,5,a\n"), label="y")
    assert [column.kind for column in data.columns] == ["number", "number", "label"]


def test_pieces_and_slices_of_a_frame_read_as_the_whole():
    cells = {
        "n": pl.Series([1.5, None, float("nan"), 4], dtype=pl.Float32),
        "k": [1, 7, None, 3],
        "tags": [["a"], None, ["b", "c"], []],
        "text": [" a long text, not inline ", "", None, "pin"],
        "kind": list("abab"),
    }
    whole = pl.DataFrame(cells)
    expected = read_table(whole.to_dicts()[1:], label="kind").features
    for frame in (whole[1:], pl.concat([whole[1:2], whole[2:]])):
        assert (read_table(frame, label="kind").features != expected).nnz == 0


cell = st.text(st.sampled_from('ab ,;|\t"\né'), min_size=1).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(cell, cell), min_size=1, max_size=6), st.sampled_from(",;\t|"))
def test_any_cells_come_back_as_written(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(written([("a", "b"), *rows], delimiter=separator), "utf-8")
    assert read_frame(path).rows() == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN + "1,hello, world,cards\n", "line 6: has 4 fields"),
        (CLEAN + '1,"never closed,cards\n2,x,cards\n', "line 6: a quote opens"),
        ('a,b\n"stray,1\nplain,2\n"another,3\nlast,4\n', "line 2: a quote opens"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "line 1: holds numbers"),
        (CLEAN.encode("cp1252"), "line 2: is not utf-8 text.*--encoding"),
        ('{"a": 1}\n\n{"a": }\n', "line 3: is not valid JSON"),
        ('{"a": 1}\n[2]\n', "line 2: is not a JSON object"),
        ('{"a": ' + "[" * 100_000 + "]" * 100_000 + "}", "line 1: nests too deep"),
        (FORMS["xlsx"][:-200], "damaged"),
        (b"PAR1\0\0\0PAR1", "damaged"),
        (",".join(f"c{at}" for at in range(100_001)), "the limit is 100,000"),
        ("".join(f'{{"k{at}": 1}}\n' for at in range(8000)), "nearly all empty"),
        ("a," * 9000 + "z\n" + "1\n" * 9000, "nearly all empty"),
        (workbook(far=[["a"], *[[]] * 900_000, [*[None] * 16_000, "z"]]), "nearly all empty"),
    ],
    ids=range(15),
)
def test_a_fault_is_named_with_its_file_and_line(file, content, message):
    with pytest.raises(ValueError, match=rf"t\.csv.*{message}"):
        open_table(file(content))


def test_a_workbook_that_unpacks_to_too_much_is_refused(file, monkeypatch):
    monkeypatch.setattr("cbhf.data.tables.workbook.FREE_BYTES", 1000)
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", b" " * 2_000_000)
    with pytest.raises(ValueError, match="unpacks to more than"):
        open_table(file(out.getvalue()))


def test_any_text_may_name_a_column(file):
    data = read_table(file("^a.*$,*,0.5,1.5,2.5,a,a,y\n1,2,3,4,5,6,7,x\n"), label="y")
    assert " ".join(column.name.strip() for column in data.columns) == "^a.*$ * 0.5 1.5 2.5 a a.1 y"
    assert (data.encoder.encode([{"^a.*$": 2}]) != data.encoder.encode([{"*": 2}])).nnz


def test_an_encoding_and_a_sheet_can_be_named(file):
    assert read_frame(file(CLEAN.encode("cp1252")), encoding="cp1252")[0, 1] == ROWS[0][1]
    path = file(workbook(First=[HEADER, *ROWS], Second=[HEADER, ROWS[2]]))
    assert read_frame(path, sheet="second").height == 1
    assert 'read the sheet "First"' in open_table(path).notes[0]
    with pytest.raises(ValueError, match='no sheet "third"; there are "First", "Second"'):
        read_frame(path, sheet="third")


def test_rows_are_placed_by_their_line_in_the_file(file):
    table = open_table(file("Title\n\n" + CLEAN.replace("7,", "\n7,")))
    assert [table.place(row).split(", ")[-1] for row in range(3)] == ["line 4", "line 5", "line 8"]


def test_json_takes_nested_fields_mixed_types_and_nan(file):
    path = file('{"u": {"age": 3}, "v": true, "w": NaN}\n{"u": null, "v": 2, "w": 1, "x": ["a"]}\n')
    assert read_frame(path).to_dict(as_series=False) == {
        "u.age": [3, None],
        "v": ["true", "2"],
        "w": [None, 1.0],
        "x": [None, ["a"]],
    }


def test_every_format_of_one_table_gives_the_same_data(tmp_path):
    frame = pl.DataFrame(
        {
            "at": [dt.datetime(2024, 3, day, day) for day in range(1, 9)],
            "day": [dt.date(2024, month, 3) for month in range(1, 9)],
            "amount": [1.25, None, 3000.5, 0.0, -2.0, 1e-7, 7.0, 8.0],
            "items": [1, 2, None, 2, 1, 5, 5, 1],
            "vip": [True, False] * 4,
            "channel": ["web", "phone", None, "web"] * 2,
            "text": ["my card is lost", "why this fee?", None, "PIN is blocked"] * 2,
            "queue": ["cards", "billing"] * 4,
        }
    )
    sources = [frame.lazy(), frame.to_pandas(), frame.to_arrow(), frame.to_dicts()]
    sources.append(frame.to_pandas().convert_dtypes())
    for name in ("csv", "ndjson", "json", "parquet", "excel"):
        getattr(frame, f"write_{name}")(tmp_path / f"{name}.data")
        sources.append(tmp_path / f"{name}.data")
    sources.append(pd.read_csv(tmp_path / "csv.data"))
    expected = read_table(frame, label="queue")
    for source in sources:
        data = read_table(source, label="queue")
        assert data.columns == expected.columns
        assert (data.features != expected.features).nnz == (data.labels != expected.labels).nnz == 0


def test_objects_hundreds_deep_are_refused_and_many_side_by_side_are_read(tmp_path):
    (path := tmp_path / "rows.jsonl").write_text('{"a":' * 900 + "1" + "}" * 900)
    with pytest.raises(ValueError, match="deep"):
        open_table(path)
    path.write_text("{" + ",".join(f'"k{key}": {{"v": {key}}}' for key in range(100)) + "}")
    assert open_table(path).frame["k99.v"].to_list() == [99]


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_stray_quotes_in_an_unquoted_file_swallow_no_rows(file, separator, order):
    texts = ["lost", '"refund', "fee", "pin", 'size 27"', "bill"]
    rows = [row[order] for row in [("text", "y"), *zip(texts, "ababab", strict=True)]]
    table = open_table(file("".join(separator.join(row) + "\n" for row in rows)))
    assert table.frame.rows() == rows[1:]
    assert table.place(5).endswith("line 7")


def test_stray_quotes_among_real_ones_are_refused(file):
    with pytest.raises(ValueError, match="line 3: a quote opens"):
        open_table(file('text,y\n"lost, sadly",a\n"refund,b\nfee,a\nsize 27",b\nbill,b\n'))


def test_a_letter_with_a_comma_on_each_line_stays_one_cell_and_the_lines_are_counted(file):
    table = open_table(file('text,y\n"Hi,\nplease, help\nthanks, bye\nKim",a\nfee,b\n'))
    assert table.frame["y"].to_list() == ["a", "b"]
    assert "its 6 lines hold only 2 rows" in table.notes[0]


def test_cells_whose_lines_cannot_be_rows_get_no_note(file):
    table = open_table(file('text,x,y\n"Pick one:\n\n(A) red\n(B) blue",1,a\nfee,2,b\n'))
    assert (table.frame.height, table.notes) == (2, ())


def test_a_lone_column_with_few_rows_for_its_lines_gets_a_note(file):
    table = open_table(file('text\n"refund\nfee\npin\nsize 27"\nbill\n'))
    assert "look for a stray quote" in table.notes[0]


def test_a_workbook_keeps_every_digit(file):
    numbers = [4.4e-10, 0.1234567890123, -1.5e-300, 123456789012.5, 1e22]
    frame = read_frame(file(workbook(data=[["x", "y"], *([x, "a"] for x in numbers)])))
    assert list(map(float, frame["x"])) == numbers


def test_merged_cells_are_filled_down(file):
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B2:D2", "A title")
        sheet.write_row("B4", ["queue", "text", "n"])
        sheet.merge_range("B5:B7", "cards")
        sheet.merge_range("B8:B9", "fees")
        sheet.write_column("C5", list("abcdef"))
        sheet.write_column("D5", range(6))
    table = open_table(file(out.getvalue()))
    assert table.frame["queue"].to_list() == ["cards"] * 3 + ["fees"] * 2 + [None]
    assert table.place(0).endswith("row 5")


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("__label__a I was charged, twice\n\n__label__b lost\n", ["a", "b"]),
        ("I was charged, twice\t__label__a\nlost __label__b", ["a", "b"]),
        ("__label__a , I was charged, twice\n__label__b , lost", ["a", "b"]),
        ("__label__a __label__b I was charged, twice\n\n__label__b lost\n", [["a", "b"], ["b"]]),
    ],
)
def test_fasttext_lines_are_read(file, text, labels):
    expected = {"text": ["I was charged, twice", "lost"], "label": labels}
    assert read_frame(file(text)).to_dict(as_series=False) == expected
    assert cbhf.read(file(text)).actions == ["a", "b"]


@pytest.mark.parametrize("dump", [json.dumps, lambda rows: "\n".join(map(json.dumps, rows))])
def test_half_an_emoji_in_json_is_replaced(file, dump):
    rows = [{"text": "card \ud83d late"}, {"text": "fee \U0001f600"}]
    texts = read_frame(file(dump(rows)))["text"]
    assert (texts[0][:5], texts[0][6:], texts[1]) == ("card ", " late", "fee \U0001f600")


def test_a_table_remembers_its_cells_and_names_as_they_were_written(file):
    table = open_table(file("Title\n\na, b ,a,\n 1,2,3,4\n\n5,6 ,7,8\n"))
    assert table.header == ["a", " b ", "a", ""]
    assert table.original.rows() == [(" 1", "2", "3", "4"), ("5", "6 ", "7", "8")]
