"""The candidates of a log's rounds.

The estimators know an action by its column in a table of rounds × actions. A candidate's column is
its position among those of its round, and a round with n candidates allows the first n columns.
"""

import marshal
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cbhf.encoding.action_names import find_actions
from cbhf.encoding.candidates import with_features
from cbhf.encoding.contexts import Contexts
from cbhf.environments.candidates import CandidateData
from cbhf.logs.action_sets import NameLists
from cbhf.logs.actions import Place, unknown
from cbhf.logs.contexts import Csr, LoggedContexts, Rounds

Offer = Mapping[Any, Any]
"""One round's candidates: each id with its features, or with None."""


class DataRow(NamedTuple):
    """The features of a simulation's candidate, which are this `row` of `data.candidates`."""

    data: CandidateData
    row: int


class Offers(NamedTuple):
    """A log's rounds as a bandit that takes candidates sees them.

    Attributes:
        contexts: The contexts, without anything that describes a candidate.
        of: Gives the candidates of the rounds at these positions in the source, column by column.
            It is a function so that those of a long log need not all exist at once.
        one_of: Gives only one candidate of each of these rounds, that in the given column. A
            source has it if that is much faster than `of`.
    """

    contexts: LoggedContexts
    of: Callable[[Rounds], list[Offer]]
    one_of: Callable[[Rounds, NDArray[np.integer]], list[Offer]] | None = None


def checked_offers(given: Iterable[Any], place: Place) -> list[Offer]:
    """The argument `candidates` of `Log`, as a list."""
    offers: list[Offer] = []
    for at, candidates in enumerate(given):
        try:
            offers.append(with_features(candidates))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{place(at)}: {error}") from None
        if not offers[-1]:
            raise ValueError(f"{place(at)}: has no candidates")
    return offers


def column_of(offer: Offer, name: object) -> int | None:
    """The position of the candidate that a logged name stands for, if there is one."""
    ids = list(offer)
    return ids.index(name) if name in offer else find_actions([name], ids)[0]


def columns_of(offers: Sequence[Offer], names: Iterable[Any], place: Place) -> pl.Series:
    """For each round, the position of the candidate that it names, or null if it names none."""
    pairs = enumerate(zip(offers, names, strict=True))
    found = [
        None if name is None else _known(offer, name, place, at) for at, (offer, name) in pairs
    ]
    return pl.Series(found, dtype=pl.Int64)


def lists_of_columns(offers: Sequence[Offer], lists: NameLists, place: Place) -> NameLists:
    """The same for a list of names in each round."""
    distinct = lists.distinct.to_list()
    found = [
        [_known(offer, name, place, at) for name in distinct[which] or ()]
        for at, (offer, which) in enumerate(zip(offers, lists.which.tolist(), strict=True))
    ]
    return NameLists.each(pl.Series(found, dtype=pl.List(pl.Int64)))


def _known(offer: Offer, name: object, place: Place, at: int) -> int:
    if (column := column_of(offer, name)) is None:
        raise unknown(place(at), name, list(offer), "the round's candidates")
    return column


def as_data(
    contexts: Csr, offers: Sequence[Offer], reader: Contexts, **fields: Any
) -> CandidateData:
    """Rounds as a bandit takes them in a batch.

    Args:
        contexts: The rounds' contexts, which are encoded already.
        offers: Their candidates.
        reader: The bandit's encoder of candidates.
        fields: More arguments of `CandidateData`. By default no reward is known.
    """
    ids = [name for offer in offers for name in offer]
    features = [own for offer in offers for own in offer.values()]
    if isinstance(first := features[0], DataRow):
        rows, reader = (
            first.data.candidates[[one.row for one in features]],
            first.data.candidate_encoder,
        )
    else:
        # A candidate that recurs is mostly the very same object, and is then encoded once.
        _, firsts, which = np.unique(
            list(map(id, features)), return_index=True, return_inverse=True
        )
        distinct: list[Any] = [
            {} if features[at] is None else features[at] for at in firsts.tolist()
        ]
        rows = reader.encode(distinct)[which]
    fields = {"rewards": None, "candidate_encoder": reader, **fields}
    return CandidateData(rows, list(map(len, offers)), contexts=contexts, ids=ids, **fields)


def identified(features: Sequence[Any], tags: Sequence[Any] | None = None) -> dict[str, Any]:
    """Candidates under their `tags`. One that has none is known by a checksum of its features.

    So the same candidate has the same id in every round, wherever it is listed.

    >>> list(identified(["red", "blue", "red"], ["a", "b", "a"]))
    ['a', 'b', 'a (2)']
    """
    offer: dict[str, Any] = {}
    for at, own in enumerate(features):
        # Version 2 of marshal's format writes equal values alike, and far faster than JSON does.
        name = str(tags[at]) if tags and tags[at] else f"{zlib.crc32(marshal.dumps(own, 2)):08x}"
        offer[f"{name} ({at})" if name in offer else name] = own
    return offer
