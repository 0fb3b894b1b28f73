"""The tables of the paper's study, from each subject's numbers."""

from collections.abc import Mapping, Sequence

from howsure.segmentation.steps.long_tables import Axes, averaged, long_table
from howsure.segmentation.summaries import Summaries
from howsure.tables import write_table


def tabulate(
    summaries: Summaries,
    regions: Sequence[str],
    measures: Sequence[str],
    cases: Sequence[str],
    outputs: Mapping[str, str],
) -> None:
    subject: Axes = {"subject": summaries.subjects, "region": regions}
    kind: Axes = {"region": regions, "measure": measures}
    pair: Axes = {"case_a": cases, "case_b": cases}
    component: Axes = {"component": range(1, len(cases) + 1)}
    r, explained, level = (summaries.by_measure(n, measures) for n in ("r", "explained", "level"))
    shares = averaged(explained, "explained")
    tables = {
        "correlation": long_table(subject | kind | pair, r=r),
        "correlation_mean": long_table(kind | pair, **averaged(r, "r")),
        "pca": long_table(subject | kind | component, explained=explained),
        "pca_mean": long_table(
            kind | component, **shares | averaged(explained.cumsum(-1), "cumulative")
        ),
        "levels": long_table(subject | kind | {"case": cases}, level=level),
        "levels_mean": long_table(kind | {"case": cases}, **averaged(level, "level")),
        "masks": long_table(subject, voxels=summaries["mask_voxels"]),
        "dice": long_table(subject | {"case": ["plain", *cases]}, dice=summaries["dice"]).dropna(),
    }
    for name, path in outputs.items():
        write_table(path, tables[name])
