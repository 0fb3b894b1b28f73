"""Splitting subjects into training, validation and test."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from howsure.errors import Problems
from howsure.fingerprints import digest
from howsure.segmentation.data.subjects import Subject


def split(subjects: Sequence[Subject], proportions: Sequence[float], seed: int) -> list[Subject]:
    """Give a part to each subject that has none: seeded, and stratified by grade.

    One patient's visits stay together, and a subject without a label can only be tested.
    The order in which subjects are listed does not count.
    """
    patients = _by_patient(subjects)
    free = {name: v for name, v in patients.items() if all(s.label and not s.split for s in v)}

    # With each grade shuffled and spread evenly over (0, 1), any stretch has its share of each.
    grades = defaultdict(list)
    for name in sorted(free, key=lambda name: digest(seed, name)):
        grades[min(subject.grade for subject in free[name])].append(name)
    places = {n: (i + 0.5) / len(names) for names in grades.values() for i, n in enumerate(names)}
    order = sorted(places, key=lambda name: (places[name], digest(seed, name)))

    train, validation, test = sizes(len(order), proportions)
    parts = ["test"] * test + ["validation"] * validation + ["train"] * train
    given = {s.name: part for name, part in zip(order, parts, strict=True) for s in free[name]}
    return [replace(s, split=s.split or given.get(s.name, "test")) for s in subjects]


def _by_patient(subjects: Sequence[Subject]) -> dict[str, list[Subject]]:
    """Each patient's subjects, under one spelling of their id."""
    visits = defaultdict(list)
    for subject in subjects:
        visits[subject.patient_key].append(subject)
    return {min(s.patient or s.name for s in own): own for own in visits.values()}


def sizes(total: int, proportions: Sequence[float]) -> tuple[int, int, int]:
    """Whole numbers near the proportions. Testing gets a subject first, and then training."""
    _, validation, test = (round(total * p / sum(proportions)) for p in proportions)
    spare = total - (proportions[0] > 0)
    test = min(total, max(1, min(test, spare)))
    validation = max(0, min(validation, spare - test)) if proportions[0] else total - test
    return total - validation - test, validation, test


def check_split(subjects: Sequence[Subject], training: bool) -> None:
    problems = Problems()
    for subject in subjects:
        if training and subject.split != "test" and not subject.label:
            problems.append(f"subject {subject.name} is for {subject.split}, but has no label")
    for patient, visits in _by_patient(subjects).items():
        if len(both := {subject.split for subject in visits}) > 1:
            problems.append(f"patient {patient} is in {' and '.join(sorted(both))} at once")
    used = {subject.split for subject in subjects}
    if "test" not in used:
        problems.append("the split has no test subject, so there is nothing to study")
    if training and "train" not in used:
        problems.append(
            "no labelled subject is left to train on. Add some, or set segmentation.model.weights"
        )
    problems.raise_any()
