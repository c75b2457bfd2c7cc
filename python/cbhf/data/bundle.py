"""The training and test files of a folder or a zip archive."""

import re
from pathlib import Path

from cbhf._support.messages import some
from cbhf.data.source import Source, members

_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|copying|citation|changelog).*"
    r"|.*\.(xml|md|pdf|html?|py|m|old|actions\.json|query|group)",
    re.IGNORECASE,
)
_TRAIN = re.compile(r"(?<![a-z])(train(ing)?|trn|tra)(?![a-z])", re.IGNORECASE)
_TEST = re.compile(r"(?<![a-z])(test(ing)?|tst)(?![a-z])", re.IGNORECASE)
_TRAIN_SPLIT = re.compile(r"(tr|trn|train)[_-]?split", re.IGNORECASE)
_TEST_SPLIT = re.compile(r"(tst|test)[_-]?split", re.IGNORECASE)


def contents(bundle: Path) -> tuple[Source, Source | None]:
    """The one data file, with its test split if it has one; or a file each named train and test."""
    files = [file for file in members(bundle) if not _NOT_DATA.fullmatch(file.name)]
    data = [x for x in files if not (_TRAIN_SPLIT.search(x.stem) or _TEST_SPLIT.search(x.stem))]
    if len(data) == 1:
        return data[0], _only(_TEST_SPLIT, files)
    tests = [file for file in data if _TEST.search(file.name)]
    others = [file for file in data if file not in tests]
    train = others[0] if len(others) == 1 else _only(_TRAIN, others)
    if train is not None and len(tests) < 2:
        return train, tests[0] if tests else None
    found = some([file.name for file in data]) or "none"
    raise ValueError(
        f"{bundle}: expected one data file, or one with train and one with test in its name; "
        f"found {found}. Name the file to read"
    )


def split_beside(data: Source) -> Source:
    """The split file that lists the test rows of `data`."""
    splits = [file for file in data.siblings() if _TEST_SPLIT.search(file.stem)]
    if len(splits) > 1:
        splits = [x for x in splits if x.stem.lower().startswith(data.stem.lower().split("_")[0])]
    if len(splits) != 1:
        raise ValueError(f"split: found no one *_tstSplit.txt beside {data}. Name it with --test")
    return splits[0]


def train_twin(test: Source) -> Source | None:
    """The split file that differs from `test` only in saying train."""
    name = _TEST_SPLIT.sub("/", test.name).lower()
    twins = (x for x in test.siblings() if _TRAIN_SPLIT.sub("/", x.name).lower() == name)
    return next(twins, None)


def _only(pattern: re.Pattern[str], files: list[Source]) -> Source | None:
    matches = [file for file in files if pattern.search(file.name)]
    return matches[0] if len(matches) == 1 else None
