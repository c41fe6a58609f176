"""The user's own split: a column of train, val and test, or a column of true and false for each."""

import numpy as np

from ..datasets.graph_set import PARTS
from ..datasets.splits import TEST, TRAIN, UNUSED, VAL
from .choices import Choices
from .table import ABSENT, Cells, Table, plain_name
from .values import category_key

WORDS = {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST, "holdout": TEST}
WORDS |= dict.fromkeys(("val", "valid", "validation", "validate", "dev"), VAL)
NO_PART = (*ABSENT, "unused", "unlabelled", "unlabeled", "predict")
MASKS = {form.format(word): part for word, part in WORDS.items() for form in ("{}mask", "is{}", "{}")}


def _word(text: str) -> str:
    return plain_name(text).removesuffix("set")


def names_parts(cells: Cells) -> bool:
    if len(cells.texts) > 20:
        return False
    words = {_word(text) for text in cells.texts} - set(NO_PART)
    return words <= WORDS.keys() and len({WORDS[word] for word in words}) > 1


def _is_mask(cells: Cells) -> bool:
    return plain_name(cells.name) in MASKS and all(category_key(text) in ("0", "1", "") for text in cells.texts)


def split_columns(table: Table, choices: Choices) -> list[Cells]:
    """The one that is named, or called split; or else whichever can only be a split."""
    if choices.split:
        return [table[choices.split]]
    taken = {*choices.labels, *(choices.features or ()), *choices.ignore, *choices.categorical, *choices.numeric}
    free = [cells for cells in table if cells.name not in taken and any(cells.texts)]
    if called_split := [cells for cells in free if plain_name(cells.name) == "split"]:
        return called_split
    if len(worded := list(filter(names_parts, free))) > 1:
        raise ValueError(f"name the split to use in split, one of: {', '.join(cells.name for cells in worded)}.")
    masks = list(filter(_is_mask, free))
    bare = len(masks) == 1 and plain_name(masks[0].name) in WORDS  # one column called valid may mean anything
    return worded or ([] if bare else masks)


def parts_of(columns: list[Cells], rows: int) -> np.ndarray:
    """TRAIN, VAL, TEST or UNUSED for each row."""
    part = np.full(rows, UNUSED, np.int8)
    for cells in columns:
        if _is_mask(cells):
            marked = np.array([category_key(text) == "1" for text in cells.texts])[cells.codes]
            if (twice := marked & (part != UNUSED)).any():
                raise ValueError(f"{cells.place(twice.argmax())} is in two parts of the split.")
            part[marked] = MASKS[plain_name(cells.name)]
        elif odd := [text for text in cells.texts if _word(text) not in WORDS and _word(text) not in NO_PART]:
            raise ValueError(
                f"{cells.quote(odd[0])} is none of {', '.join(PARTS)}. Correct it or, if this column is no split, "
                "name it in ignore or in categorical."
            )
        else:
            part = np.array([WORDS.get(_word(text), UNUSED) for text in cells.texts], np.int8)[cells.codes]
    if len(columns) == 1 and _is_mask(columns[0]) and (part == TRAIN).any():  # is_train alone: the others are the test
        part[columns[0].present[columns[0].codes] & (part == UNUSED)] = TEST
    return part
