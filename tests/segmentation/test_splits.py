import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from howsure.errors import InputError
from howsure.segmentation.data.splits import check_split, sizes, split
from howsure.segmentation.data.subjects import Subject

PAPER = (249, 42, 78)


def cohort(high=293, low=76):
    grades = ["HGG"] * high + ["LGG"] * low
    return [Subject(f"s{i:03d}", (), Path("label"), grade) for i, grade in enumerate(grades)]


def parts(subjects, seed=0, proportions=PAPER):
    return {subject.name: subject.split for subject in split(subjects, proportions, seed)}


@pytest.mark.parametrize("seed", range(5))
def test_brats_2020_splits_as_in_the_paper_with_each_grade_in_proportion(seed):
    subjects = split(cohort(), PAPER, seed)
    counts = Counter(s.split for s in subjects)
    assert counts == {"train": 249, "validation": 42, "test": 78}
    low = Counter(s.split for s in subjects if s.grade == "LGG")
    assert all(abs(low[part] - count * 76 / 369) < 1 for part, count in counts.items())


def test_the_split_depends_on_the_seed_and_not_on_the_order():
    shuffled = random.Random(0).sample(cohort(), 369)
    assert parts(shuffled) == parts(cohort()) != parts(cohort(), seed=1)


def test_any_cohort_of_two_or_more_has_a_subject_to_train_on_and_one_to_test():
    for total in range(2, 60):
        for proportions in (PAPER, (1, 100, 1), (1, 0, 100), (100, 0, 1)):
            train, validation, test = sizes(total, proportions)
            assert train + validation + test == total
            assert min(train - 1, validation, test - 1) >= 0


@pytest.mark.parametrize("seed", range(5))
def test_a_patients_visits_stay_together_in_any_letter_case(seed):
    visits = [replace(s, patient=f"{'pP'[i % 2]}{i // 3}") for i, s in enumerate(cohort(40, 20))]
    subjects = split(visits, PAPER, seed)
    assert len({(s.patient.lower(), s.split) for s in subjects}) == 20
    assert len({s.split for s in subjects}) == 3


def test_given_parts_are_kept_and_unlabelled_subjects_are_tested():
    a, b, *rest = cohort(6, 0)
    given = parts([replace(a, split="validation"), replace(b, label=None), *rest])
    assert (given[a.name], given[b.name]) == ("validation", "test")


def test_a_given_split_that_leaks_or_cannot_be_used_is_refused():
    a, b = cohort(2, 0)
    subjects = [
        replace(a, split="train", patient="P", label=None),
        replace(b, split="validation", patient="p"),
    ]
    with pytest.raises(InputError) as caught:
        check_split(subjects, training=True)
    assert caught.value.problems == (
        "subject s000 is for train, but has no label",
        "patient P is in train and validation at once",
        "the split has no test subject, so there is nothing to study",
    )
