"""ARFF: which attributes are the labels, and what the others become."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from cbhf import _core
from cbhf._support.messages import quoted, some
from cbhf.data.dataset import Dataset
from cbhf.data.formats.part import SparseFile, joined, parse, part_of
from cbhf.data.source import Source, source_of
from cbhf.encoding.column_names import find_columns

if TYPE_CHECKING:
    import polars as pl

# A file with strings or dates is read as a table, which is dense.
MAX_TABLE_ATTRIBUTES = 2_000
_CLASS_NAMES = {"label", "target", "outcome", "binaryclass", "y"}
_DATE_FIELDS = {
    **{"y": "%Y", "yy": "%y", "M": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d", "D": "%j"},
    **{"E": "%a", "EEEE": "%A", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f"},
    **{"z": "%Z", "Z": "%z", "X": "%z", "%": "%%"},
}
"""The directive of `strptime` for each field of Java's date formats."""


@dataclass(frozen=True)
class Attributes:
    """What a file's header and the user say of its attributes.

    Attributes:
        kinds: The type of each attribute, by name: numeric, bit, flag, nominal, string or date.
        roles: What each is used as: feature, label (one of several 0/1), class or ignored.
        origin: What said which are the labels, for a note.
    """

    kinds: dict[str, str]
    roles: dict[str, str]
    origin: str

    def having(self, *roles: str) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]

    def free_text(self) -> list[str]:
        """The features that only the table reader can encode."""
        return [name for name in self.having("feature") if self.kinds[name] in ("string", "date")]


def attributes_of(source: Source, label: Sequence[str], ignore: Sequence[str]) -> Attributes:
    """The labels are `label`; else MEKA's `-C n`; else a Mulan XML's; else the class attribute."""
    relation, attributes = parse(source, _core.read_arff_header)
    kinds = {name: kind for name, kind, _ in attributes}
    if len(label) == 1 and label[0] not in kinds and Source(Path(label[0])).suffix == ".xml":
        labels, origin = _fitted(source_of(label[0]), source, kinds), Path(label[0]).name
        label = []
    else:
        meka = _meka_labels(source, relation, kinds)
        labels, origin = meka or _mulan_labels(source, kinds, must_fit=not label)
    roles = dict.fromkeys(kinds, "feature")
    roles.update(dict.fromkeys(find_columns(list(kinds), ignore, f"ignore: {source}"), "ignored"))
    if label:
        # The file's other labels would give the chosen ones away.
        roles.update(dict.fromkeys(labels, "ignored"))
        named = find_columns(list(kinds), label, f"label: {source}")
        roles.update(dict.fromkeys(named, "label" if named[1:] else "class"))
        origin = "--label"
    elif labels:
        is_class = len(labels) == 1 and origin.startswith("MEKA")
        role = "class" if is_class else "label"
        roles.update({name: role for name in labels if roles[name] != "ignored"})
    else:
        name = _class_attribute(source, kinds, roles)
        roles[name], origin = "class", f"the attribute {quoted(name)}"
    return Attributes(kinds, roles, origin)


def read_arff(sources: Sequence[Source], declared: Attributes) -> Dataset:
    parts: list[SparseFile] = []
    notes = [f"ARFF, with labels from {declared.origin}"]
    for source in sources:
        roles = [declared.roles[name] for name in _names_in(source, sources[0], declared)]
        parsed, names, _, missing, weighted = parse(source, partial(_core.read_arff, roles=roles))
        parts.append(part_of(parsed))
        parts[-1].feature_names = names
        if missing:
            notes.append(f"{source.name}: missing values: {missing:,}, left out as zeros are")
        if weighted:
            notes.append(
                f"{source.name}: rows with weights: {weighted:,}; the weights are not used"
            )
    if ignored := declared.having("ignored"):
        notes.append(f"left out: {some(ignored)}")
    return joined(parts, sources[0].stem, notes)


def frames_of(sources: Sequence[Source], declared: Attributes) -> "list[pl.DataFrame]":
    """Each file as a table of its features and labels, with its dates read as it declares."""
    import polars as pl

    kept = set(declared.having("feature", "label", "class"))
    if len(kept) > MAX_TABLE_ATTRIBUTES:
        raise ValueError(
            f"{sources[0]}: strings and dates are read only in files of up to "
            f"{MAX_TABLE_ATTRIBUTES:,} attributes. Pass --ignore for {some(declared.free_text())}"
        )
    types: dict[str, Any] = {"numeric": pl.Float64, "nominal": pl.Categorical}
    frames = []
    for source in sources:
        names = _names_in(source, sources[0], declared)
        roles = ["cells" if name in kept else "ignored" for name in names]
        columns = parse(source, partial(_core.read_arff, roles=roles))[2]
        cells = dict(zip((name for name in names if name in kept), columns, strict=True))
        frame = pl.DataFrame(cells, schema=dict.fromkeys(cells, pl.String))
        for name, pattern in _date_formats(source).items():
            if name in kept:
                frame = frame.with_columns(_dates(source, frame[name], pattern))
        features = declared.having("feature")
        frames.append(frame.cast({x: types.get(declared.kinds[x], pl.String) for x in features}))
    return frames


def date_order(source: Source) -> str | None:
    """The order of day and month that the file declares, in which live rows will write dates."""
    patterns = [x for x in _date_formats(source).values() if "d" in x and "M" in x and x[0] != "y"]
    orders = {"dmy" if pattern.index("d") < pattern.index("M") else "mdy" for pattern in patterns}
    return orders.pop() if len(orders) == 1 else None


def _date_formats(source: Source) -> dict[str, str]:
    return {name: form for name, _, form in parse(source, _core.read_arff_header)[1] if form}


def _dates(source: Source, cells: "pl.Series", pattern: str) -> "pl.Series":
    """Dates in a format of Java's SimpleDateFormat, rewritten in ISO 8601."""
    import polars as pl

    def directive(field: re.Match[str]) -> str:
        if field[0][0] == "'":
            return field[0][1:-1].replace("%", "%%") or "'"
        if known := _DATE_FIELDS.get(field[0][:4]) or _DATE_FIELDS.get(field[0][0]):
            return known
        raise ValueError(
            f"{source}: the date format {quoted(pattern)} has the unknown field {field[0]}"
        )

    form = re.sub(r"'[^']*'|([A-Za-z])\1*|%", directive, pattern)

    def iso(cell: str) -> str:
        try:
            time = datetime.strptime(cell, form)
        except (ValueError, re.error):
            problem = f"holds {quoted(cell)}, which is not in its format {quoted(pattern)}"
            raise ValueError(f"{source}: {quoted(cells.name)} {problem}") from None
        return time.isoformat() if re.search("%[Yymd]", form) else time.timetz().isoformat()

    return pl.Series(cells.name, [cell and iso(cell) for cell in cells], pl.String)


def _names_in(source: Source, train: Source, declared: Attributes) -> list[str]:
    """A file's attributes in its own order, which for a test file may be another."""
    if source is train:
        return list(declared.kinds)
    kinds = {name: kind for name, kind, _ in parse(source, _core.read_arff_header)[1]}
    if odd := [
        name for name in declared.kinds | kinds if (name in kinds) != (name in declared.kinds)
    ]:
        raise ValueError(f"{source}: only one of it and {train.name} has {some(odd)}")
    for name in declared.having("feature"):
        both = {kinds[name], declared.kinds[name]}
        if len(both) > 1 and not both <= {"numeric", "bit", "flag"}:
            raise ValueError(f"{source}: {quoted(name)} is declared otherwise than in {train.name}")
    return list(kinds)


def _meka_labels(
    source: Source, relation: str, kinds: dict[str, str]
) -> tuple[list[str], str] | None:
    """`-C n` in the relation's name makes labels of the first n attributes, or the last -n."""
    option = re.search(r"[\s:]-C\s+(-?[0-9]{1,18})\b", relation)
    if option is None or not (count := int(option[1])):
        return None
    # Weka's filters append their own options to the name, and -C is then not a count of labels.
    before = relation[: option.start() + 1]
    if "-weka.filters." in before and ":" not in before:
        return None
    if abs(count) > len(kinds):
        raise ValueError(f"{source}: says -C {count}, but has only {len(kinds)} attributes")
    names = list(kinds)
    return names[:count] if count > 0 else names[count:], f"MEKA's -C {count}"


def _mulan_labels(
    source: Source, kinds: dict[str, str], *, must_fit: bool
) -> tuple[list[str], str]:
    """The labels of the XML that shares the start of the file's name, or of any that fits it."""
    stem, ends = source.stem.lower(), {next(iter(kinds)), next(reversed(kinds))}
    files = [other for other in source.siblings() if other.suffix == ".xml"]
    files.sort(key=lambda xml: (not stem.startswith(xml.stem.lower()), -len(xml.stem)))
    for xml in files:
        is_own = re.match(rf"{re.escape(xml.stem.lower())}($|[^a-z]|train|test)", stem)
        try:
            with xml.text() as text:
                if not re.search(r"[<:]labels\b", text.read(1 << 16)):
                    continue
            names = _fitted(xml, source, kinds)
        except (ValueError, OSError):
            if is_own and must_fit:
                raise
            continue
        # Another set's XML can fit by chance (Class1, Class2, ...), but then leaves labels over.
        if is_own or ends.intersection(names):
            return names, xml.name
    return [], ""


def _fitted(xml: Source, source: Source, kinds: dict[str, str]) -> list[str]:
    """The attributes that a Mulan XML names. Backslashes may differ, as writers disagree."""
    try:
        with xml.open() as stream:
            elements = ElementTree.parse(stream).iter()
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"{xml}: is not valid XML ({error})") from None
    names = [x.get("name", "") for x in elements if x.tag.rpartition("}")[2] == "label"]
    if not names:
        raise ValueError(f'{xml}: holds no <label name="...">')
    plain = {name.replace("\\", ""): name for name in kinds}
    names = [name if name in kinds else plain.get(name.replace("\\", ""), name) for name in names]
    if absent := [name for name in names if name not in kinds]:
        raise ValueError(f"{xml}: names labels that {source.name} lacks: {some(absent)}")
    return names


def _class_attribute(source: Source, kinds: dict[str, str], roles: dict[str, str]) -> str:
    """The attribute called class or else, as in Weka, the last one."""
    names = [name for name in kinds if roles[name] != "ignored"]
    if called := [name for name in names if name.lower() in ("class", "@@class@@")]:
        return called[-1]
    if not names or kinds[names[-1]] == "date":
        last = f"the last one, {quoted(names[-1])}, is a date" if names else "all are ignored"
        raise ValueError(f"{source}: has no class attribute ({last}). Name one with --label")
    # With labels read as features, a multi-label file would look like an easy two-class one.
    if names[-1].lower() not in _CLASS_NAMES and names[1:] and _are_bits(source, kinds, names[-2:]):
        raise ValueError(
            f"{source}: ends with several 0/1 attributes, and nothing says which are labels. "
            f"Put its Mulan XML beside it or, if the last is the class, pass "
            f"--label {quoted(names[-1])}"
        )
    return names[-1]


def _are_bits(source: Source, kinds: dict[str, str], names: list[str]) -> bool:
    found = {kinds[name] for name in names}
    if found != {"numeric"}:
        return found == {"bit"}
    roles = ["feature" if name in names else "ignored" for name in kinds]
    part = part_of(parse(source, partial(_core.read_arff, roles=roles))[0])
    return bool((part.features.data == 1).all())
