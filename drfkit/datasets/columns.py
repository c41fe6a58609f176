"""Columns of text as features and labels."""

import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd

ABSENT = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")  # among numbers
NUMBER = r"(?i)[+-]?(?:(?:\d[\d.,]*|[.,]\d+)(?:e[+-]?\d+)?|inf|infinity)"
DECORATED = r"\W*\d[\d.,]*\W*"  # as in 12%, $3 or (4)
FEW = 20  # so many distinct values are always categories
MAX_CATEGORIES = 1000
MAX_VALUES = 2 * 10**9


def _cell(column: pd.Series, where: pd.Series) -> str:
    return f"{column[where].iloc[0]!r} in column {column.name!r}, {column.index[where][0]},"


def _uniform(column: pd.Series) -> pd.Series:
    """One spelling for each character, and no spaces between thousands."""
    distinct = column.drop_duplicates()
    text = distinct.str.normalize("NFKC").str.replace("\u2212", "-")
    spaced = text.str.fullmatch(r"[+-]?\d{1,3}(?:[ ']\d{3})+(?:[.,]\d+)?").astype(bool)
    text = text.mask(spaced, text.str.replace("[ ']", "", regex=True))
    return column if (text == distinct).all() else column.map(dict(zip(distinct, text, strict=True)))


def _present(column: pd.Series) -> pd.Series:
    return column[~column.str.casefold().isin(ABSENT)]


def is_numeric(column: pd.Series) -> bool:
    """Raises if words stand among more numbers, since that is a slip more often than a category."""
    distinct = _present(column.drop_duplicates())
    numeric = distinct.str.fullmatch(NUMBER).astype(bool)
    if not numeric.all() and (numeric | distinct.str.fullmatch(DECORATED).astype(bool)).mean() > 0.5:
        raise ValueError(f"{_cell(distinct, ~numeric)} is no number. Correct it, or name the column in categorical.")
    return bool(len(distinct) and numeric.all())


def _grouped(mark: str, decimal: str) -> str:
    return rf"[+-]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[{decimal}]\d+)?"


def decimal_mark(columns: list[pd.Series]) -> str:
    """The one mark that a table's numbers use. 1,234 alone could be either."""
    distinct = [column.drop_duplicates() for column in columns]
    marked = {mark: [own[own.str.contains(mark, regex=False)] for own in distinct] for mark in ".,"}
    points, commas = ([own for own in marked[mark] if len(own)] for mark in ".,")
    if commas and (points or all(own.str.fullmatch(_grouped(",", ".")).all() for own in commas)):
        raise ValueError(
            f"{_cell(commas[0], commas[0] != '')} may have a decimal comma or a thousands separator. "
            "Pass decimal=',' or decimal='.'."
        )
    return "," if commas else "."


def numbers(column: pd.Series, decimal: str) -> np.ndarray:
    """NaN where a value is absent."""
    codes, distinct = pd.factorize(column)
    text, other = _present(pd.Series(distinct)), "," if decimal == "." else "."
    text = text.mask(text.str.fullmatch(_grouped(other, decimal)).astype(bool), text.str.replace(other, ""))
    values = pd.to_numeric(text.str.replace(other, "x").str.replace(decimal, "."), errors="coerce").astype(float)
    if len(bad := values.index[~(values.abs() < np.finfo(np.float32).max)]):
        raise ValueError(f"{_cell(column, codes == bad[0])} is no finite number with the decimal mark {decimal!r}.")
    return values.reindex(range(len(distinct))).to_numpy()[codes]


def features(table: pd.DataFrame, categorical: Collection[str], decimal: str | None) -> dict[str, np.ndarray]:
    """Numbers, with their mean for an absent one and a column that marks it; true and false; one-hot categories."""
    # A table of word counts has thousands of columns, and none of them needs what follows.
    counts = {
        name for name, own in table.items() if name not in categorical and all(map(str.isdecimal, set(own.tolist())))
    }
    texts = {name: _uniform(table[name]) for name in table if name not in counts}
    for name, own in texts.items():
        if own.drop_duplicates().str.casefold().isin(["true", "false", ""]).all():
            texts[name] = own.str.casefold().replace({"true": "1", "false": "0"})
    numeric = [name for name, own in texts.items() if name not in categorical and is_numeric(own)]
    mark, found = decimal or decimal_mark([texts[name] for name in numeric]), {}
    for name in table:
        if name in counts or name in numeric:
            values = table[name].to_numpy(np.float32) if name in counts else numbers(texts[name], mark)
            absent = np.isnan(values)
            found[name] = np.where(absent, values[~absent].mean(), values)
            found |= {f"{name} is missing": absent} if absent.any() else {}
            continue
        codes, values = pd.factorize(texts[name].replace("", None), sort=True)
        if name not in categorical and len(values) > min(MAX_CATEGORIES, max(FEW, len(table) // 2)):
            warnings.warn(
                f"The column {name!r} is left out: its {len(values)} different texts look like names. "
                "Name it in categorical to keep it.",
                stacklevel=4,
            )
        elif (len(found) + len(values)) * len(table) > MAX_VALUES:
            raise ValueError(
                f"the {len(values):,} categories of {name!r} take the features past {MAX_VALUES:.0e} values."
            )
        else:
            found |= {f"{name} = {value}": codes == code for code, value in enumerate(values)}
    return found


def classes(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Class numbers, -1 where the cell is empty, and the names in order."""
    present = _present(column)
    whole = len(present) and present.str.fullmatch(r"[+-]?\d+(?:[.,]0+)?").all()
    if whole:  # as pandas saves whole numbers among which some are missing
        column = present.str.replace(r"[.,]0{1,2}$", "", regex=True).reindex(column.index, fill_value="")
    names = sorted(set(column) - {""}, key=lambda name: (float(name.replace(",", ".")) if whole else 0, name))
    if len(names) > min(MAX_CATEGORIES, max(FEW, (column != "").sum() // 2)):
        raise ValueError(
            f"the column {column.name!r} has {len(names)} different values, so it holds names or quantities rather "
            "than classes. Name the column of classes in label. Gephi's Label is only a node's caption."
        )
    if odd := [name for name in names if name.casefold() in ABSENT]:
        warnings.warn(f"{odd[0]!r} counts as a class. Leave a label empty to have it predicted.", stacklevel=4)
    if len({name.casefold() for name in names}) < len(names):
        warnings.warn(f"Some of the classes {names} differ only in letter case.", stacklevel=4)
    return pd.Index(names, dtype=object).get_indexer(column), names
