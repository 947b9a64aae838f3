"""Which factors vary within subjects, and whether the subject labels can be trusted to tell."""

import numpy as np
import pandas as pd

from pystanfa.inputs.values import Factor
from pystanfa.records import Bools, Floats, Ints


def find_within(
    who: Factor,
    values: Floats,
    names: tuple[str, ...],
    levels: tuple[tuple[str, ...], ...],
    declared: Bools | None,
    subject: str,
) -> Bools:
    """Mark the within-subject factors: those `declared`, or else those that vary in a subject."""
    if len(who.levels) < 2:
        raise ValueError(f"subject={subject!r} has only one subject, {who.levels[0]!r}.")
    is_factor = np.array([bool(found) for found in levels])
    varies = pd.DataFrame(values).groupby(who.codes).nunique().to_numpy() > 1
    within: Bools = varies.any(axis=0) & is_factor
    if declared is not None and (declared > within).any():
        name = names[(declared > within).argmax()]
        raise ValueError(f"within names {name!r}, which is no factor that varies within {subject}.")
    if not within.any() and varies.any():
        name = names[varies.any(axis=0).argmax()]
        raise ValueError(
            f"the covariate {name!r} varies within {subject}, but no factor does, so averaging "
            f"each subject's rows would lose it. Use sfa.lm with '+ (1 + {name} | {subject})'."
        )
    cells = np.unique(np.column_stack([who.codes, values[:, within]]).astype(np.intp), axis=0)
    repeated = np.bincount(cells[:, 0]) > 1
    for column, factor in enumerate(np.flatnonzero(within), start=1):
        if declared is None:
            # A few labels shared by two groups make a between factor vary in a few "subjects".
            suspect = 2 * varies[:, factor].sum() < repeated.sum() or _restarts(cells, column)
        else:
            suspect = not declared[factor]
        if suspect:
            name, example = names[factor], int(varies[:, factor].argmax())
            seen = np.unique(values[who.codes == example, factor]).astype(int)
            others = [names[i] for i in np.flatnonzero(within)]
            single = f"{(~varies[:, factor]).sum():,} of {len(varies):,} subjects have one {name}"
            raise ValueError(
                f"the design is ambiguous: {subject} {who.levels[example]!r} occurs with {name} "
                f"{levels[factor][seen[0]]!r} and {levels[factor][seen[1]]!r}, but "
                f"{single if declared is None else 'within= does not name that factor'}. If "
                "subject labels are reused across groups, make them unique, as with "
                f"data[{name!r}].astype(str) + '_' + data[{subject!r}].astype(str). If {name} "
                f"does vary within subjects, pass within={others!r}."
            )
    return within


def _restarts(cells: Ints, column: int) -> bool:
    """Whether the labels look like the numberings of separate groups, which overlap.

    Then each level of the factor has an unbroken run of labels, each with all its other cells. The
    runs start together and differ in length, or else none of them covers all labels.
    """
    if cells.shape[1] < 3:
        return False
    counts = np.zeros(cells[:, [0, column]].max(axis=0) + 1, dtype=int)
    np.add.at(counts, (cells[:, 0], cells[:, column]), 1)
    present = counts > 0
    whole = (counts[present] == counts.max()).all() and counts.max() > 1
    unbroken = (np.diff(present.astype(int), axis=0, prepend=0) == 1).sum(axis=0).max() == 1
    uneven = not present.all() if present[0].all() else not present.all(axis=0).any()
    return bool(whole and unbroken and uneven)
