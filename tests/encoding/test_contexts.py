import copy
import datetime as dt
import json
import pickle
from collections import namedtuple
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from cbhf import Bandit, Dataset
from cbhf.data.tables import encoder_for
from cbhf.encoding.contexts import Contexts

OPEN = Contexts()
VALUES = [0, 3, 0, 0, 7, 1]


def row(context, contexts=OPEN):
    encoded = contexts.encode([context])
    assert (np.diff(encoded.indices) > 0).all()
    assert np.isfinite(encoded.data).all()
    assert encoded.data.all()
    return dict(zip(encoded.indices.tolist(), encoded.data.tolist(), strict=True))


def untidy_row(index_type=np.int32):
    """Unsorted, with a duplicate and a stored zero."""
    matrix = sparse.csr_array(([5.0, 1, 0, 3, 2], [4, 5, 2, 1, 4], [0, 5]), shape=(1, 6))
    matrix.indices = matrix.indices.astype(index_type)
    return matrix


@pytest.mark.parametrize(
    "vector",
    [
        VALUES,
        tuple(VALUES),
        *(
            np.array(VALUES, kind)
            for kind in [
                "b",
                "B",
                "h",
                "H",
                "i",
                "I",
                "q",
                "Q",
                "e",
                "f",
                "d",
                "g",
                ">f4",
                ">i8",
                "O",
            ]
        ),
        np.repeat(VALUES, 3)[::3],
        np.array(VALUES[::-1], float)[::-1],
        np.array([VALUES]),
        np.array([VALUES]).T,
        np.asfortranarray([VALUES, VALUES])[0],
        np.frombuffer(b"\0" + np.array(VALUES, float).tobytes(), offset=1),
        np.ma.array(VALUES),
        pd.Series(VALUES),
        pl.Series(VALUES),
        {4: 7, 1: 3.0, 5: True},
        {np.int64(4): 7, np.int64(1): 3.0, np.int64(5): 1},
        *(
            sparse.csr_array([VALUES]).asformat(f)
            for f in ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"]
        ),
        sparse.csr_matrix([VALUES]),
        sparse.csc_array([VALUES]).T,
        sparse.csr_array([VALUES]).T.tocsr(),
        sparse.csr_array([VALUES, VALUES])[1],
        sparse.csr_array(np.array(VALUES)),
        untidy_row(np.int32),
        untidy_row(np.int64),
    ],
    ids=lambda vector: type(vector).__name__,
)
def test_every_form_of_a_vector_gives_the_same_row(vector):
    assert row(vector) == row(vector, Contexts.of_width(6)) == {1: 3, 4: 7, 5: 1}


def test_the_callers_data_is_not_changed():
    matrix = untidy_row()
    row(matrix), OPEN.encode(matrix), Dataset(matrix, ["a"])
    assert matrix.indices.tolist() == [4, 5, 2, 1, 4]
    assert matrix.data.tolist() == [5, 1, 0, 3, 2]


@pytest.mark.parametrize("width", [6, 2**33])
def test_an_index_past_32_bits_is_an_error_and_does_not_wrap(width):
    matrix = sparse.csr_array(([1.0], [1], [0, 1]), shape=(1, width))
    matrix.indices = np.array([2**32 + 1])
    for call in (row, OPEN.encode, Bandit(2).decide, lambda _: row({2**32 + 1: 1.0})):
        with pytest.raises(ValueError, match=r"index|columns"):
            call(matrix)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e300, 10**400])
def test_a_value_that_is_not_finite_is_refused_and_changes_nothing(bad):
    bandit, twin = Bandit(3, seed=1), Bandit(3, seed=1)
    forms = [[1, bad], {"a": bad}, {"a": [1, bad]}, {1: bad}, np.array([1, bad], object)]
    if isinstance(bad, float):
        forms += [np.array([1, bad]), sparse.csr_array([[1, bad]])]
    for step, context in enumerate(forms):
        with pytest.raises(ValueError, match="finite"):
            bandit.decide(context)
        ours, theirs = bandit.decide([step, 1]), twin.decide([step, 1])
        assert (ours.action, ours.probability) == (theirs.action, theirs.probability)
        bandit.reward(ours, 1.0), twin.reward(theirs, 1.0)


def test_a_masked_value_is_no_value():
    with pytest.raises(ValueError, match="NaN"):
        row(np.ma.array([1, 2], mask=[False, True]))


def test_a_dict_that_holds_itself_is_refused():
    context = {"a": 1}
    context["self"] = context
    with pytest.raises(ValueError, match="nests"):
        row(context)


@pytest.mark.parametrize(
    "context",
    [None, 3.0, b"text", {1, 2}, ["a", "b"], np.array([1j]), np.array(["a"]), {"a": object()}],
    ids=repr,
)
def test_what_is_no_context_is_a_type_error(context):
    with pytest.raises(TypeError, match=r"context|column"):
        row(context)


@pytest.mark.parametrize(
    "rows", [np.ones((2, 3)), sparse.eye_array(3), pd.DataFrame({"a": [1, 2]})]
)
def test_several_rows_are_not_one_context(rows):
    with pytest.raises(ValueError, match="one row"):
        row(rows)


class Channel(Enum):
    WEB = "web"


@dataclass
class Ticket:
    amount: float
    channel: str


@pytest.mark.parametrize(
    "context",
    [
        {"channel": " WEB ", "amount": 12},
        {"amount": np.float32(12), "channel": np.str_("web")},
        {"amount": Decimal(12), "channel": Channel.WEB, "note": None, "other": pd.NA},
        MappingProxyType({"amount": 12, "channel": "web"}),
        namedtuple("Row", "amount channel")(12, "web"),
        Ticket(12, "web"),
        pd.Series({"amount": 12, "channel": "web"}),
        pd.DataFrame({"amount": [12], "channel": ["web"]}),
        pl.DataFrame({"amount": [12], "channel": ["web"]}),
    ],
    ids=lambda context: type(context).__name__,
)
def test_every_form_of_a_record_gives_the_same_row(context):
    assert row(context) == row({"amount": 12.0, "channel": "web"})


def test_cells_keep_apart_what_differs():
    contexts = [{}, {"a": 0}, {"b": 0}, {"a": 1}, {"a": "x"}, {"b": "x"}, {"a": ["x", "y"]}]
    contexts += [{"from": "paris", "to": "rome"}, {"from": "rome", "to": "paris"}]
    contexts += [{"a": [1, 2]}, {"a": [2, 1]}, "dog bites man", "man bites dog"]
    assert len({tuple(row(context).items()) for context in contexts}) == len(contexts)


def test_nested_dicts_are_columns_with_dots():
    assert row({"user": {"age": 30}}) == row({"user.age": 30})


def test_a_date_is_the_same_as_an_object_and_as_iso_text():
    moment = dt.datetime(2024, 3, 9, 14, 30)
    forms = [moment, pd.Timestamp(moment), np.datetime64(moment), "2024-03-09T14:30:00Z"]
    assert all(row({"at": form}) == row({"at": "2024-03-09 14:30"}) for form in forms)
    shared = row({"at": moment}).keys() & row({"at": moment + dt.timedelta(weeks=5)}).keys()
    assert len(shared) == 3  # The value, the weekday and the hour, but not the month.


def test_text_counts_words_their_pairs_and_their_trigrams():
    # Two words, one pair, and a trigram for each of seven letters.
    assert sum(row("card bug").values()) == 2 + 1 + 7
    assert set(row("card card").values()) == {1, 2}
    assert row("Don’t  CHARGE the cafe\u0301!") == row("dont charge the café !")
    assert row("我的卡丢了").keys() & row("卡丢").keys() == row("卡丢").keys()


def test_the_hash_never_changes():
    # Saved weights are keyed by it. This is FNV-1a and SplitMix64's finaliser, written out.
    bits = ((0xCBF29CE484222325 ^ ord("a")) * 0x100000001B3) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    assert row("a") == {((bits ^ bits >> 31) >> 32) * (3 << 18) >> 32: 1}


def test_encoders_saved_by_version_0_2_give_the_features_that_they_gave_then():
    saved = json.loads((Path(__file__).parent / "saved/encoders-v1.json").read_bytes())
    for then in saved["encoders"]:
        restored = Contexts.restore(bytes.fromhex(then["state"]))
        for contexts in (restored, Contexts.restore(restored.state())):
            rows = contexts.encode(saved["rows"])
            assert (rows.indices.tolist(), rows.data.tolist()) == (then["indices"], then["values"])


def test_a_bandit_with_an_old_encoder_can_be_fitted_to_the_same_table_again():
    saved = json.loads((Path(__file__).parent / "saved/encoders-v1.json").read_bytes())
    data = Dataset(saved["rows"], ["a", "b"])
    for then in saved["encoders"]:
        bandit = Bandit(["a", "b"], embed=Contexts.restore(bytes.fromhex(then["state"])))
        assert bandit.fit(data).contexts == data.encoder


def test_a_text_shares_its_trigrams_with_the_same_words_in_any_column():
    shared = row("card bug").keys() & row({"subject": "card bug"}).keys()
    assert len(shared) == len("cardbug")


@pytest.mark.parametrize(
    "text", ["card late \ud83d", "a\udcff\0\uffff", "\ud83d\ude00 \u202e\u200d"]
)
def test_any_unicode_is_read_in_a_text_a_cell_or_a_name(text):
    mended = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    assert row(text) == row(mended)
    assert row({text: {text: text}, "l": [text]}) == row({mended: {mended: mended}, "l": [mended]})
    for rows in (
        [{text: text, "t": text}],
        pd.DataFrame({"t": pd.Series([text], dtype=object)}),
        [text],
    ):
        assert Dataset(rows, ["a"]).features.nnz


@pytest.mark.parametrize(
    "time",
    ["T21:00+09:00", " 07:00:00-0500", " 17:30 GMT+5:30", " 4:00 AM PST", " 13:00:00 +0100 CET"],
)
def test_one_instant_is_one_number_of_days_in_any_zone(time):
    assert max(row({"at": "2024-03-09" + time}).values()) == 1529.5  # Days since 1 January 2020.


def test_a_frame_keeps_its_time_zone():
    times = pd.DataFrame({"at": pd.to_datetime(["2024-03-09T21:00+09:00"])})
    for frame in (times, pl.from_pandas(times.assign(at=times["at"].dt.tz_convert("Asia/Tokyo")))):
        assert (OPEN.encode(frame) != OPEN.encode([{"at": "2024-03-09T21:00+09:00"}])).nnz == 0


def test_a_long_name_over_many_fields_is_refused_at_once():
    context = {"k" * 400_000: dict.fromkeys(map(str, range(2_000)), 1)}
    with pytest.raises(ValueError, match="the limit is 1000"):
        row(context)
    with pytest.raises(ValueError, match="over 1,000 long"):
        Dataset([context], ["a"])
    table = encoder_for({"n": [1.5, 2.5]})
    assert row({**context, "n": 2}, table) == row({"n": 2}, table)


cells = st.one_of(st.none(), st.booleans(), st.integers(-(2**70), 2**70), st.text(), st.dates())


@given(st.dictionaries(st.text(), cells | st.lists(cells, max_size=3) | st.floats(-1e30, 1e30)))
def test_the_order_of_keys_does_not_matter(context):
    assert row(context) == row(dict(reversed(context.items())))


def test_a_frame_gives_the_rows_of_its_dicts():
    frame = pl.DataFrame(
        {
            "n": [1.5, 0, None],
            "flag": [True, False, None],
            "text": ["card lost", "web", None],
            "at": [dt.datetime(2024, 1, 2, 3), None, dt.datetime(2025, 1, 1)],
            "tags": [["a", "b"], [], None],
        }
    )
    for contexts in (OPEN, encoder_for(frame)):
        expected = contexts.encode(frame.to_dicts())
        for form in (frame, frame.to_pandas()):
            assert (contexts.encode(form) != expected).nnz == 0


def test_a_batch_names_its_faulty_row():
    with pytest.raises(ValueError, match=r"row 1.*finite"):
        OPEN.encode([{"a": 1}, {"a": np.inf}])
    with pytest.raises(TypeError, match="not one str"):
        OPEN.encode("just one text")


@pytest.mark.parametrize("context", ["text", {"a": 1}, [1, 2], sparse.csr_array((1, 4)), {3: 1.0}])
def test_an_encoder_of_vectors_refuses_other_contexts(context):
    with pytest.raises((ValueError, TypeError), match=r"a vector of 3 numbers|0\.\.3"):
        row(context, Contexts.of_width(3))


class TestWithColumns:
    frame = pl.DataFrame(
        {
            "id": [1, 2, 3],
            "Amount": [10.0, 20.0, 0.0],
            "channel": ["web", "phone", "web"],
            "text": ["card lost", "wrong invoice", "PIN blocked"],
        }
    )
    contexts = encoder_for(frame)

    @pytest.mark.parametrize("context", [{"amout": 1}, [1.0, 2.0, 3.0], None])
    def test_a_wrong_context_is_refused_with_the_expected_columns(self, context):
        with pytest.raises((ValueError, TypeError), match='"Amount", "channel", "text"'):
            row(context, self.contexts)

    def test_names_match_in_any_case_and_left_out_columns_may_hold_anything(self):
        expected = row({"Amount": 10}, self.contexts)
        assert row({" amount ": "10.00", "id": object()}, self.contexts) == expected
        with pytest.raises(ValueError, match="twice"):
            row({"amount": 1, "Amount": 2}, self.contexts)

    def test_missing_cells_are_alike_and_differ_from_zero(self):
        missing = row({}, self.contexts)
        for cell in (None, np.nan, pd.NA, "", "n/a"):
            assert row({"Amount": cell, "channel": np.nan}, self.contexts) == missing
        assert row({"Amount": 0}, self.contexts) != missing

    def test_a_word_for_a_number_is_refused_and_an_unseen_category_is_not(self):
        with pytest.raises(ValueError, match='"Amount" holds "lots"'):
            row({"Amount": "lots"}, self.contexts)
        assert len(row({"channel": "fax"}, self.contexts)) == len(row({}, self.contexts)) + 1

    def test_plain_text_is_the_one_text_column(self):
        assert row("card lost", self.contexts) == row({"text": "card lost"}, self.contexts)
        assert self.contexts.core.mismatch("card lost")[0] == ["Amount", "channel"]
        assert self.contexts.core.mismatch({"amount": None, "id": 4})[0] == ["channel", "text"]

    def test_its_own_rows_pass_through(self):
        rows = self.contexts.encode(self.frame)
        assert (self.contexts.encode(rows) != rows).nnz == 0
        assert row(rows[[1]], self.contexts) == row(self.frame.row(1, named=True), self.contexts)

    def test_it_survives_saving_and_copying(self):
        restored = Contexts.restore(self.contexts.state())
        for other in (restored, pickle.loads(pickle.dumps(restored)), copy.deepcopy(restored)):
            assert other == self.contexts != OPEN
            assert (other.encode(self.frame) != self.contexts.encode(self.frame)).nnz == 0

    def test_a_cut_state_is_refused(self):
        state = self.contexts.state()
        for end in range(len(state)):
            with pytest.raises(ValueError, match="damaged"):
                Contexts.restore(state[:end])


def test_a_table_of_numbers_takes_vectors_and_keeps_the_digits_of_large_ones():
    contexts = encoder_for({"serial": [1e12 + 0.5, 1e12 + 2.5], "size": [1.5, 2.5]})
    assert row([1e12 + 2.5, 1.5], contexts) == row({"size": 1.5, "serial": 1e12 + 2.5}, contexts)
    assert {4.25, 0.5} < set(row([1e12 + 4.75, 2], contexts).values())


@pytest.mark.parametrize("null", [None, np.nan, "", "null", {}, {"name": None}, "{}"])
@pytest.mark.parametrize("kim", [{"name": "kim"}, '{"name": "kim"}', "{'name': 'kim'}"])
def test_an_object_may_be_null_or_written_as_text(kim, null):
    rows = [{"n": 1.5, "assignee": kim}, {"n": 2.5, "assignee": None}]
    contexts = encoder_for(rows)
    assert row({"n": 2, "assignee": null}, contexts) == row({"n": 2}, contexts)
    assert contexts.core.mismatch({"n": 2, "assignee": None}) == ([], [])
    expected = contexts.encode([{"n": 1.5, "assignee.name": "kim"}, {"n": 2.5}])
    assert (expected[[0]] != contexts.encode([{"n": 1.5}])).nnz
    for form in (rows, pd.DataFrame(rows)):
        assert (contexts.encode(form) != expected).nnz == 0


def test_a_new_field_is_ignored_and_counted_unless_no_known_one_is_there():
    data = Dataset([{"n": 1.5, "user": {"age": 3}}, {"n": 2.5, "user": {"age": 9}}], ["a", "b"])
    bandit = Bandit(data.actions).fit(data)
    plain = {"n": 2, "user": {"age": 4}}
    grown = {"n": 2, "user": {"age": 4, "tier": "gold"}, "photo": b"\xff", "log": [{"at": 1}]}
    assert row(grown, data.encoder) == row(plain, data.encoder)
    bandit.decide(grown)
    bandit.decide_batch(pl.DataFrame({"n": [1, 2], "photo": [b"a", b"b"]}))
    for only_unknown in ([{"m": 2}], pl.DataFrame({"m": [2]})):
        with pytest.raises(ValueError, match='unknown column "m", and no known one'):
            bandit.decide_batch(only_unknown)
    counts = {"user.tier": 1, "photo": 3, "log": 1}
    assert Bandit.from_bytes(bandit.to_bytes()).stats()["unknown_columns"] == counts
    bandit.decide({"n": 1} | dict.fromkeys(map(str, range(500))))
    assert len(bandit.stats()["unknown_columns"]) == 100


VECTOR_SPELLINGS = [
    json.dumps,
    lambda vector: json.dumps([vector]),
    lambda vector: list(map(str, vector)),
    lambda vector: str(tuple(vector)),
    lambda vector: str(np.array(vector)),
    lambda vector: repr(np.array(vector, np.float32)),
    lambda vector: str(list(np.array(vector))),
    lambda vector: "{" + ",".join(map(str, vector)) + "}",
    lambda vector: " ".join(map(str, vector)),
    lambda vector: ";".join(map(str, vector)),
]


@pytest.mark.parametrize("spell", VECTOR_SPELLINGS)
def test_a_vector_written_into_a_cell_is_a_vector(spell):
    vectors = (np.arange(90).reshape(3, 30) / 8 - 2).tolist()
    expected = Dataset([{"v": vector} for vector in vectors], ["a", "b", "c"])
    data = Dataset([{"v": spell(vector)} for vector in vectors], ["a", "b", "c"])
    assert (data.features != expected.features).nnz == 0
    assert row({"v": spell(vectors[0])}, expected.encoder) == row({"v": vectors[0]}, data.encoder)


@pytest.mark.parametrize("cut", [str(np.arange(2000.0)), "[0.5, 1.5, 2."])
def test_a_vector_that_was_cut_short_is_refused(cut):
    with pytest.raises(ValueError, match=r"row 2.*not a whole list"):
        Dataset([{"v": "[0.5, 1]"}, {"v": "[2, 1]"}, {"v": cut}], ["a", "b", "c"])


@pytest.mark.parametrize(("name", "kind"), [("", "left out"), ("remarks", "text")])
def test_a_mostly_empty_column_does_not_keep_plain_text_from_being_taken(name, kind):
    remarks = ["ask Kim about this one", *[None] * 24]
    data = Dataset(pd.DataFrame({"text": ["my card is lost"] * 25, name: remarks}), ["a"] * 25)
    assert [column.kind for column in data.columns] == ["text", kind]
    assert row("card lost", data.encoder) == row({"text": "card lost"}, data.encoder)
