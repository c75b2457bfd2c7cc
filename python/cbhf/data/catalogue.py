"""Public data sets by name."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from cbhf.data.cache import Remote, cache_folder, fetched
from cbhf.data.dataset import Dataset
from cbhf.data.demo import ACTIONS, TEST_ROWS, TRAIN_ROWS, WORDS, demo
from cbhf.data.read import chosen, read

if TYPE_CHECKING:
    from cbhf.environments.candidates import CandidateData

_RAW = "https://raw.githubusercontent.com"
_LFS = "https://media.githubusercontent.com/media"
_MULAN = f"{_RAW}/tsoumakas/mulan/43f6389095ad71984264db4387a8074b22bc7d4a/data/multi-label"
_BOOMER = "mrapp-ke/Boomer-Datasets/f7e13d57a83f95c00098252641d69f78a8d0c204"
_POLYAI = f"{_RAW}/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b"


@dataclass(frozen=True)
class Entry:
    """A data set. `rows` includes the test rows, and `features` is `None` for text.

    `files` are the training rows, the test rows and, unless `label` names a column, the Mulan XML.
    """

    about: str
    rows: int
    features: int | None
    actions: int
    credit: str
    files: Sequence[Remote] = ()
    label: str | None = None


def _mulan(name: str, *sums: str) -> list[Remote]:
    places = (f"{name}/{name}{end}" for end in ("-train.arff", "-test.arff", ".xml"))
    return [Remote(x, f"{_MULAN}/{x}", sha256) for x, sha256 in zip(places, sums, strict=True)]


def _boomer(name: str, *sums: str) -> list[Remote]:
    files = [(_LFS, f"{name}_training.arff"), (_LFS, f"{name}_test.arff"), (_RAW, f"{name}.xml")]
    return [
        Remote(f"{name}/{file}", f"{host}/{_BOOMER}/{file}", sha256)
        for (host, file), sha256 in zip(files, sums, strict=True)
    ]


def _polyai(*sums: str) -> list[Remote]:
    return [
        Remote(f"banking77/{file}", f"{_POLYAI}/banking_data/{file}", sha256)
        for file, sha256 in zip(("train.csv", "test.csv"), sums, strict=True)
    ]


CATALOGUE = {
    "demo": Entry(
        "support requests and their queues",
        rows=TRAIN_ROWS + TEST_ROWS,
        features=WORDS,
        actions=len(ACTIONS),
        credit="generated; needs no download",
    ),
    "bibtex": Entry(
        "BibTeX entries and their tags",
        rows=7_395,
        features=1_836,
        actions=159,
        credit="Katakis, Tsoumakas and Vlahavas 2008; tags by BibSonomy users",
        files=_mulan(
            "bibtex",
            "8dcc9de6e0b2cebaec8c1f4fac78431adeeb73cfd3ab879b530a66d366e59174",
            "9b03329cde64d3f994bdf7fbbac3f3b10fe185c311cb9ae725475f59c7f3f922",
            "08fe20013c1e75dcf1888c185f5187c95e76495b8518ce289b4d3afce38d1232",
        ),
    ),
    "delicious": Entry(
        "web pages and their tags",
        rows=16_105,
        features=500,
        actions=983,
        credit="Tsoumakas, Katakis and Vlahavas 2008; tags by del.icio.us users",
        files=_mulan(
            "delicious",
            "030186cdb542ebdd32052fcdbb1ebe30115b3a22518c1b4b198c45eb827aebe1",
            "2dfb01723a819914b0ca83361177ed413ce3f2169851d9f228d4692915d63944",
            "4e0c0f93c7d86a39b9fca4aaefaa00e9428f2c80277732dfbf03ca48e2c14da2",
        ),
    ),
    "mediamill": Entry(
        "video shots and their concepts",
        rows=43_907,
        features=120,
        actions=101,
        credit="Snoek et al. 2006",
        files=_boomer(
            "mediamill",
            "cc03255aff4ed26a56bf0607c194f1257a36eba4816b2733bbf384db30530475",
            "7dec9a71c8eaa2ec2f7d911d9bc52f8c4a3025100a2693b4a4acf0c52c2dfafe",
            "960991532485541a885868c269bf454a6ecdcea3f821ad29ae516eaa5a1bd43b",
        ),
    ),
    "yahoo": Entry(
        "Yahoo Arts pages and their categories",
        rows=7_484,
        features=23_146,
        actions=26,
        credit="Ueda and Saito 2002",
        files=_boomer(
            "yahoo-arts",
            "7ec68e26c5d3cb3149af9736e2715ddc51c10ad32a53806e1958938b7a40213f",
            "d6dbad2ed783fc9e6aae7cadc6c8288d07fddfef11b5e12f9345f22414fc250f",
            "2b8d4a31b2240852e1422deabe90a1d7298c8f6bb94aca4b89dd0c6f8fd9493a",
        ),
    ),
    "scene": Entry(
        "photographs and what they show",
        rows=2_407,
        features=294,
        actions=6,
        credit="Boutell et al. 2004",
        files=_mulan(
            "scene",
            "b53ba93bdf412de922e3960389bcee24744fa3e872ce610511fc1d750888b64d",
            "ea38d20296b3ff7e220f477a3b802a9bcb2d768881fe6ee163efbc97ea527a42",
            "55d8b247b949ad5c52e5a73d8c6775ec6e5469ce9682465b45b333b68ee4bcc5",
        ),
    ),
    "banking77": Entry(
        "bank customers' questions and their intents",
        rows=13_083,
        features=None,
        actions=77,
        credit="Casanueva et al. 2020 (PolyAI), CC BY 4.0",
        files=_polyai(
            "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
            "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
        ),
        label="category",
    ),
}
_ALIASES = {"yahoo-arts": "yahoo"}


def fetch(name: str, *, cache: str | os.PathLike[str] | None = None) -> list[Path]:
    """The files of a catalogue data set, downloaded if the cache lacks them."""
    files = list(CATALOGUE[_known(name)].files)
    return fetched(files, cache_folder(cache)) if files else []


def load(name: str, *, cache: str | os.PathLike[str] | None = None, **options: Any) -> Dataset:
    """A data set of the catalogue, with its test part. `cbhf data list` gives the names.

    It is downloaded once, to the folder `cache`, else `CBHF_DATA`, else the user's cache folder.
    `options`, such as `embed=True`, are those of `read`.

    >>> len(load("demo").actions)
    20
    """
    name = _known(name)
    if options.pop("test", None) is not None:
        raise ValueError(f"test: {name} comes with its own test rows")
    if name == "demo":
        if given := chosen(options):
            raise ValueError(f"{next(iter(given))}: does not apply to the demo data")
        return demo()
    train, test, *xml = fetch(name, cache=cache)
    label = options.pop("label", None) or CATALOGUE[name].label or xml[0]
    data: Dataset = read(train, test, label, **options)
    return replace(data, name=name)


@overload
def open_data(
    data: str | os.PathLike[str], test: Any = None, *, round_column: None = None, **options: Any
) -> Dataset: ...
@overload
def open_data(
    data: str | os.PathLike[str], test: Any = None, *, round_column: str, **options: Any
) -> "CandidateData": ...
def open_data(
    data: str | os.PathLike[str],
    test: Any = None,
    *,
    round_column: str | None = None,
    **options: Any,
) -> "Dataset | CandidateData":
    """What a DATA argument stands for: a name of the catalogue, or a path for `read`.

    A file of the same name comes before the catalogue; a folder needs a path such as `./bibtex`.
    """
    path = Path(data).expanduser()
    if isinstance(data, str) and _key(data) in CATALOGUE and not path.is_file():
        if round_column is not None:
            raise ValueError(f"round_column: {data} has labelled rows, and no rounds of candidates")
        return load(data, test=test, **options)
    if not path.exists() and str(data) == path.stem:
        raise FileNotFoundError(f"{data}: no such file, and not one of {', '.join(CATALOGUE)}")
    return read(data, test, round_column=round_column, **options)


def _key(name: str) -> str:
    return _ALIASES.get(name.lower(), name.lower())


def _known(name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, not {type(name).__name__}; read() takes files")
    if _key(name) not in CATALOGUE:
        raise ValueError(f"name must be one of {', '.join(CATALOGUE)}, not {name!r}")
    return _key(name)
