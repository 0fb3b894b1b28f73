"""How many synthetic cohorts earn green, where scores are uninformative and the error is known."""

import argparse

import numpy as np

from howsure.evidence import calibrate_classes


def measure_green_share(case_count, class_count, error, cohort_count):
    """The share of cohorts in which any class earns green, at a limit of 20% and 90% confidence."""
    rng, green_count = np.random.default_rng(0), 0
    for _ in range(cohort_count):
        scores, wrong = rng.random(case_count), rng.random(case_count) < error
        predicted_class = rng.integers(class_count, size=case_count)
        cutoffs, _ = calibrate_classes(scores, wrong, predicted_class, [0.2] * class_count)
        green_count += any(cutoff is not None for cutoff in cutoffs)
    return green_count / cohort_count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=2000)
    cohort_count, case_counts = parser.parse_args().cohorts, (50, 78, 200, 1000)
    print("true error  classes", *(f"{count:6}" for count in case_counts))
    for error in (0.201, 0.1, 0.05):
        for class_count in (1, 2):
            shares = (measure_green_share(n, class_count, error, cohort_count) for n in case_counts)
            print(f"{error:10.1%} {class_count:8}", *(f"{share:6.1%}" for share in shares))


if __name__ == "__main__":
    main()
