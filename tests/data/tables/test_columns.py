import csv
import datetime as dt
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbhf
from cbhf.data.tables import encoder_for, numbers_of, read_table

ROWS = 40
RANDOM = np.random.default_rng(0)


def read(name, cells, **options):
    other, label = RANDOM.normal(size=len(cells)), [row % 2 for row in range(len(cells))]
    frame = pl.DataFrame({name: cells, "other": other, "label": label})
    return read_table(frame, label="label", **options)


def features(cells, name="x", **options):
    frame = pl.DataFrame({name: cells})
    rows = encoder_for(frame, **options).encode(frame)
    return rows.indices.tolist(), rows.data.tolist()


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("amount", RANDOM.normal(size=ROWS), "number"),
        ("age", RANDOM.integers(18, 80, ROWS), "number"),
        ("amount", ["1.5", "n/a", None, "#DIV/0!"] * 10, "number"),
        ("weight", [f"{row % 7}.5 kg" for row in range(ROWS)], "number"),
        ("wait", [dt.timedelta(minutes=row % 7) for row in range(ROWS)], "number"),
        ("fee", [" $-   ", " $2.00 "] * 20, "number"),
        ("fee", ['="5"', '="7.5"', "'-2", "'12"] * 10, "number"),
        ("area", ['="01234"', '="20095"'] * 20, "category"),
        ("rooms", ["1", "2", "3", "4", "5+"] * 8, "category"),
        ("area", ["01234", "20095"] * 20, "category"),
        ("phone", [4155550100, 2125550199] * 20, "category"),
        ("zip", [10115, 20095] * 20, "category"),
        ("customerID", [17, 4, 9, 4] * 10, "category"),
        ("user", [2**62 + row % 3 for row in range(ROWS)], "category"),
        ("vip", [True, False] * 20, "category"),
        ("city", ["New York", "Rome"] * 20, "category"),
        ("level", pl.Series(["1", "2"] * 20, dtype=pl.Categorical), "category"),
        ("note", ["my card is lost", "the fee is wrong"] * 20, "text"),
        ("note", ["我的卡丢了", "发票不对"] * 20, "text"),
        ("subject", ["refund", "card"] * 20, "text"),
        ("day", ["31 Jan 2024", "1 Feb 2024"] * 20, "date"),
        ("clock", ["9:30 AM", "14:05"] * 20, "date"),
        ("created_at", 1_700_000_000 + RANDOM.integers(0, 10**7, ROWS), "date"),
        ("version", ["1.2.10", "1.3.0", "2.0.1", "1.2.11"] * 10, "category"),
        ("tags", [["a", "b"], ["c"]] * 20, "list"),
        ("ticket_id", RANDOM.choice(10**6, ROWS, replace=False), "left out"),
        ("case", RANDOM.permutation(ROWS) + 1000, "left out"),
        ("case", [f"T-{row}" for row in range(ROWS)], "left out"),
        ("case", [str(uuid.UUID(int=row * 3**70)) for row in range(ROWS)], "left out"),
        ("blank", [None] * ROWS, "left out"),
        ("photo", [b"\xff"] * ROWS, "left out"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_column_is_read_as_what_it_holds(name, cells, kind):
    data = read(name, cells)
    assert data.columns[0].kind == kind
    assert any(f'"{name}" is left out' in note for note in data.notes) == (kind == "left out")


@pytest.mark.parametrize("kind", ["text", "category", "number"])
def test_the_user_overrules_the_guess(kind):
    assert read("id", range(ROWS), **{kind: "ID"}).columns[0].kind == kind


def test_any_column_may_be_asked_for_as_numbers():
    assert read("x", [None] * ROWS, number="x").columns[0].detail == "40 missing"
    with pytest.raises(ValueError, match=r'"2024-01-31" among numbers.*--text "due on" or'):
        read("due on", [dt.date(2024, 1, 31)] * ROWS, number="due on")


def test_ignored_columns_give_no_feature_and_must_exist():
    data = read("x", ["a", "b"] * 20, ignore="x")
    assert (data.encoder.encode([{"x": "a"}]) != data.encoder.encode([{}])).nnz == 0
    with pytest.raises(ValueError, match='ignore: no column "y"; there are "x", "other"'):
        read("x", [1, 2], ignore=["y"])
    with pytest.raises(ValueError, match="no column to learn from"):
        read("x", [1, 2], ignore="x,other")
    with pytest.raises(ValueError, match="is also given as label"):
        read("x", [1, 2], text="label")


@pytest.mark.parametrize(
    "cells",
    [
        ["1,234.5", "-12", "0.25"],
        ["1.234,5", "-12", "0,25"],
        ["1\u00a0234,50 €", "−12 €", "0,25 €"],
        ["$1,234.50", "($12.00)", "$.25"],
        ["1'234.5", "12-", "25%"],
        ["1.2345E+3", "－１２", "2.5e-1"],
        ["1234.5 kg", "-12 kg", "0.25kg"],
    ],
)
def test_numbers_are_read_however_they_are_written(cells):
    assert features(cells) == features([1234.5, -12, 0.25])


@given(st.lists(st.integers(-(10**12), 10**12), min_size=1))
def test_formatted_numbers_come_back(cents):
    english = [f"{amount / 100:,.2f}" for amount in cents]
    german = [text.translate(str.maketrans(",.", ".,")) for text in english]
    for cells in (english, german):
        assert numbers_of(pl.Series(cells)).tolist() == [amount / 100 for amount in cents]


FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%y", "%A, %B %d, %Y"]


@given(
    st.lists(st.datetimes(dt.datetime(1970, 1, 1), dt.datetime(2060, 1, 1)), max_size=5),
    st.sampled_from(FORMATS),
    st.sampled_from([" %H:%M", "T%H:%M:00.000+02:00", " %I:%M %p"]),
)
def test_dates_are_read_however_they_are_written(moments, date, time):
    moments = [m.replace(second=0, microsecond=0) for m in [dt.datetime(2024, 1, 31), *moments]]
    assert features([moment.strftime(date + time) for moment in moments]) == features(moments)


@pytest.mark.parametrize(
    "cells", [[45322, 45352], [20240131, 20240301], [1706659200, 1709251200], ["45322", "45352.0"]]
)
def test_serial_days_and_unix_times_are_dates_under_a_name_that_says_so(cells):
    assert features(cells, "date") == features([dt.date(2024, 1, 31), dt.date(2024, 3, 1)], "date")


def test_ambiguous_dates_are_refused_until_the_order_is_known():
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(ValueError, match=r'row 0.*"01/02/2024".*--dates dmy'):
        features(cells)
    assert features(cells, dates="mdy") == features(["2024-01-02", "2024-03-04"])
    assert features(cells, dates="dmy") == features(["2024-02-01", "2024-04-03"])
    frame = {"a": cells, "b": ["01/31/2024"] * 2, "label": [0, 1]}
    assert read_table(frame).columns[0].detail == "month first"


def test_ambiguous_numbers_are_settled_by_their_neighbours_or_refused(tmp_path):
    (path := tmp_path / "t.csv").write_text("a;b;label\n1.234;0,5;x\n7;2;y\n")
    assert read_table(path).columns[0].detail == "7 to 1234"
    with pytest.raises(ValueError, match=r'line 2.*"1.234".*--decimal'):
        read_table(path, ignore="b")
    assert read_table(path, ignore="b", decimal=".").columns[0].detail == "1.234 to 7"
    assert "is read as thousands" in read("x", ["1,234", "7"]).notes[0]


@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        ([f"{row}.5" for row in range(ROWS)], "about 7"),
        ([f"{row}.5" for row in range(ROWS)], "inf"),
        ([f"{row}.5" for row in range(ROWS)], "3,5"),
        (["2024-01-31"] * ROWS, "2024-02-30"),
    ],
)
def test_a_stray_cell_is_refused_with_its_place_and_the_fix(cells, stray):
    with pytest.raises(ValueError, match=rf'row 40: column "x" holds "{stray}" among .*--text x'):
        read("x", [*cells, stray])


def test_a_live_row_gets_exactly_the_training_treatment(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        ";Day;Sum;Zip;VIP;Text;Queue;\n"
        "0;31.01.2024;1.234,5;01234;yes;Karte verloren, was nun?;cards;\n"
        "1;01.02.2024;1.200;20095;no;Die Rechnung ist falsch;billing;\n"
        "2;;n/a;;;;cards;\n"
    )
    data = cbhf.read(path, label="queue")
    with path.open() as lines:
        raw = list(csv.DictReader(lines, delimiter=";"))
    typed = pd.read_csv(path, sep=";", decimal=",", thousands=".", dtype={"Day": str})
    typed = typed.iloc[:, :-1].assign(VIP=[True, False, None])
    typed["Day"] = pd.to_datetime(typed["Day"], dayfirst=True)
    for live in (raw, typed, typed.to_dict("records"), [row for _, row in typed.iterrows()]):
        assert (data.encoder.encode(live) != data.features).nnz == 0


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        (["team a", "team b"] * 20, True),
        ([7.5, None] * 20, True),
        (["web", "web", "app", "app"] * 10, False),
        (
            [f"sent on to {queue} by day {n}" for n, queue in enumerate(["cards", "fraud"] * 20)],
            True,
        ),
        (["my card is lost", "it was not me"] * 20, False),
    ],
)
def test_a_column_that_gives_the_label_away_is_named(cells, named):
    data = read_table({"x": cells, "n": RANDOM.normal(size=ROWS), "label": ["cards", "fraud"] * 20})
    assert [note[:10] for note in data.notes if "gives the label away" in note] == [
        'column "x"'
    ] * named


def test_an_agent_learns_a_band_of_a_skewed_amount():
    amount = RANDOM.lognormal(4, 1.5, 3000)
    data = read_table({"amount": amount, "label": np.digitize(amount, [20, 150])})
    assert cbhf.simulate(data).summary["held_out"] > 0.9


@pytest.mark.parametrize(
    ("early", "late"),
    [
        (["12.5", None, "0", "80"], ["9000", "7500", "8000"]),
        (["0", "0", "3"], ["5", "6", "7", "8"]),
        (["2024-03-04", "2024-03-09"], ["2031-01-01", "2032-01-01"]),
    ],
)
def test_later_rows_change_no_earlier_rows_features(early, late):
    (indices, values), (all_indices, all_values) = features(early), features(early + late)
    assert (indices, values) == (all_indices[: len(indices)], all_values[: len(values)])


def test_a_table_of_counts_stays_sparse():
    counts = RANDOM.poisson(0.05, (200, 100)).astype(float)
    counts[0, :5], counts[1] = 2, 1
    frame = pl.DataFrame(counts)
    assert encoder_for(frame).encode(frame).nnz == np.count_nonzero(counts)


def test_spellings_of_one_category_are_counted_once():
    assert read("channel", ["web", "ｗｅｂ", "phone", "WEB"] * 10).columns[0].detail == "2 values"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", None, "-2e3", "+.25"], [1.5, np.nan, -2000, 0.25]),
        (["7", "12", None], [7, 12, np.nan]),
        (["1.5", "n/a", "1,200", "inf"], [1.5, np.nan, 1200, np.inf]),
    ],
)
def test_a_long_column_of_numbers_reads_as_a_short_one(cells, expected):
    np.testing.assert_array_equal(numbers_of(pl.Series(cells * 500)), expected * 500)


def test_points_that_may_group_thousands_stay_open_in_a_long_column():
    cells = ["7"] * 500 + ["1.250"]
    assert read("amount", cells, decimal=",").columns[0].detail == "7 to 1250"


def test_a_live_flag_meets_the_y_and_n_of_the_file():
    encoder = encoder_for({"vip": ["Y", "N"] * 5, "age": [30.5, 41.5] * 5})
    y, n, true, false = encoder.encode([{"vip": v} for v in ("Y", "N", True, False)]).toarray()
    assert (y.tolist(), n.tolist()) == (true.tolist(), false.tolist())
    assert (y != n).any()
