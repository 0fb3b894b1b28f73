"""How figures name measures, regions and counts."""

from howsure.amounts import counted

UNITS = {
    "entropy": "Entropy (nats)",
    "variance": "Variance",
    "predictive_entropy": "Predictive entropy (nats)",
    "mutual_information": "Mutual information (nats)",
}
_REGIONS = {"whole": "whole tumour", "core": "tumour core", "enhancing": "enhancing tumour"}


def region_name(region: str) -> str:
    return _REGIONS.get(region, region)


def describe(region: str, measure: str) -> str:
    return f"{measure.replace('_', ' ').capitalize()}, {region_name(region)}"


def subjects(count: int, *kind: str) -> str:
    return counted(count, " ".join([*kind, "subject"]))
