import copy
import datetime as dt
import pickle
from collections import namedtuple
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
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
    kinds = {"n": 2.5, "c": "web", "t": "my card", "d": dt.datetime(2024, 1, 2, 3), "l": [1]}
    assert sum(row(kinds)) == 13850867  # As the first version gave it.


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
        assert self.contexts.core.missing("card lost") == ["Amount", "channel"]
        assert self.contexts.core.missing({"amount": None, "id": 4}) == ["channel", "text"]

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
    assert list(row([1e12 + 4.75, 2], contexts).values())[-2:] == [4.25, 0.5]
