"""Which columns hold image features, and under which spellings."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from howsure.amounts import some
from howsure.errors import InputError
from howsure.radiomics.features import FEATURES
from howsure.tables import Table
from howsure.tables.cells import fold

PYRADIOMICS_FEATURE = re.compile(r"_(shape(2d)?|firstorder|glcm|glrlm|glszm|gldm|ngtdm)_", re.I)
_PYRADIOMICS_NAMES = {
    "sphericity": "original_shape_Sphericity",
    "percentile_90": "original_firstorder_90Percentile",
}
# These patterns see a name's letters alone, in lower case.
_OWN_FEATURES = {re.sub("[^a-z]", "", feature) for feature in FEATURES}
_FEATURE_TERM = re.compile(
    "glcm|glrlm|glszm|gldm|gldzm|ngtdm|ngldm|firstorder|wavelet|gr[ae]ylevel|emphasis|entropy|"
    "uniformity|cluster(shade|prominence|tendency)|sphericity|skewness|kurtosis|compactness|"
    "axislength|maximumd?diameter|absolutedeviation"
)
_NUMBERED_FEATURE = re.compile(r"(f|x|pc|feat|(deep)?[_ ]?feature)[_ .]?\d+", re.I)


def is_image_feature(name: str) -> bool:
    """Whether the name is howsure's, pyradiomics', a texture's, or a numbered one such as f12."""
    letters = re.sub("[^a-z]", "", name.lower())
    return bool(
        letters in _OWN_FEATURES
        or PYRADIOMICS_FEATURE.search(name)
        or _FEATURE_TERM.search(letters)
        or _NUMBERED_FEATURE.fullmatch(name)
    )


def find_feature_column(table: Table, name: str) -> str | None:
    """The feature's column, whatever its letter case, spaces, hyphens and underscores.

    The paper's two features are found under pyradiomics' names too.
    """
    if column := table.find(name) or table.find(_PYRADIOMICS_NAMES.get(fold(name), name)):
        return column
    matches = [c for c in table.columns if _strip_separators(c) == _strip_separators(name)]
    return matches[0] if len(matches) == 1 else None


def select_candidates(
    table: Table, numeric_columns: Sequence[str], patterns: Sequence[str] | None
) -> list[str]:
    """The columns to choose features from: those that match `patterns`, or else image features.

    A clinical column, such as the follow-up time, can give the outcome away, so it must be named.
    """
    if not patterns:
        return list(filter(is_image_feature, numeric_columns))
    matches = {p: [c for c in numeric_columns if fnmatchcase(fold(c), fold(p))] for p in patterns}
    if unmatched := [repr(pattern) for pattern, columns in matches.items() if not columns]:
        raise InputError(
            f"{table.path}: `radiomics.candidates` has {some(unmatched)}, but no numeric column "
            "of this table matches. Code text as numbers, and copy here any column of `outcomes`"
        )
    selected = set().union(*matches.values())
    return [column for column in numeric_columns if column in selected]


def _strip_separators(name: str) -> str:
    return re.sub(r"[\s_-]", "", fold(name))
