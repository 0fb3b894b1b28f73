"""Whether the light keeps its promise, on synthetic cohorts whose truth is known.

    python benchmarks/radiomics_simulation.py [--cohorts 500] [--no-signal]

Each cohort has 50 to 400 training patients and 200 correlated features, many of them skewed. Its
prevalence and the strength of its signal are random. 1,000 further patients judge each model.
"""

import argparse

import numpy as np
import pandas as pd
from radiomics_lights import report
from scipy.special import expit

from howsure.evidence import GREEN
from howsure.radiomics.model import Options, train

FACTORS, FEATURES, JUDGES = 20, 200, 1000


def draw(rng: np.random.Generator, size: int, signal: float) -> tuple[np.ndarray, np.ndarray]:
    """Features that each measure one hidden factor with noise, and outcomes that follow a few."""
    factors = rng.normal(size=(size, FACTORS))
    loading = rng.uniform(0.5, 0.98, FEATURES)
    noise = rng.normal(size=(size, FEATURES)) * np.sqrt(1 - loading**2)
    values = factors[:, rng.integers(0, FACTORS, FEATURES)] * loading + noise
    values = np.where(rng.random(FEATURES) < 0.4, np.exp(0.7 * values), values)
    effects = rng.normal(size=FACTORS) * 0.55 ** np.arange(FACTORS)
    log_odds = signal * factors @ effects / np.linalg.norm(effects) + rng.uniform(-2, 2)
    return values, rng.random(size) < expit(log_odds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cohorts", type=int, default=500)
    parser.add_argument("--no-signal", action="store_true")
    arguments = parser.parse_args()
    rng, parts = np.random.default_rng(0), []
    while len(parts) < arguments.cohorts:
        n = round(50 * 8 ** rng.random())
        values, positive = draw(rng, n + JUDGES, 0 if arguments.no_signal else rng.uniform(0.3, 3))
        if not 3 <= positive[:n].sum() <= n - 3:
            continue
        model = train(values[:n], positive[:n], np.arange(n), Options(choose=2), 0).model
        result = model.assess(values[n:, model.columns])
        columns = {
            "cohort": len(parts),
            "wrong": result.called != positive[n:],
            "shown": model.errors[GREEN].share,
            "light": result.light,
            "distance_light": result.distance_light,
        }
        parts.append(pd.DataFrame(columns))
    rows = pd.concat(parts, ignore_index=True)
    report(rows, ["light", "distance_light"])
    errors = rows[rows["light"] == GREEN].groupby("cohort")["wrong"].mean()
    print(f"{len(errors)} models earned green; for {(errors > 0.2).sum()} it is wrong above 20%")


if __name__ == "__main__":
    main()
