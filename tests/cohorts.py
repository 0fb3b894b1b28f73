"""Synthetic feature tables, and the radiomics workflow's steps run in this process."""

import numpy as np
import pandas as pd

from howsure import settings
from howsure.errors import Problems
from howsure.radiomics import study
from howsure.radiomics.performance import Performance
from howsure.radiomics.plan import plan
from howsure.tables import write_table


def draw(count, separation=1.8, seed=0, width=2, prevalence=0.4):
    """Normal features whose first two columns differ between the classes."""
    rng = np.random.default_rng(seed)
    positive = rng.permutation(count) < prevalence * count
    values = rng.normal(size=(count, width))
    values[:, :2] += separation * positive[:, None]
    return values, positive


def table(count=80, prefix="p", **options):
    values, positive = draw(count, **options)
    return pd.DataFrame(
        {
            "id": [f"{prefix}{i:03}" for i in range(count)],
            "sphericity": 0.7 - 0.05 * values[:, 0],
            "percentile_90": 80 + 20 * values[:, 1],
            "outcome": positive.astype(int),
        }
    )


def planned(data, **radiomics):
    """The plan for a config whose tables are paths, or frames to save in the working folder."""
    radiomics["data"] = data
    for key, value in radiomics.items():
        if isinstance(value, pd.DataFrame):
            radiomics[key] = f"{key}.csv"
            value.to_csv(radiomics[key], index=False)
        elif key in ("data", "outcomes", "patients"):
            radiomics[key] = str(value)
    config = settings.complete({"radiomics": radiomics})
    Problems(fault.message for fault in settings.faults(config)).raise_any()
    return plan(config)


def run(data, **radiomics):
    """Write model.json in the working folder. Gives the predictions and their performance."""
    steps = planned(data, **radiomics)
    saved, tables = study.fit(study.load_cohort(steps.params("model"), []))
    saved.write("model.json")
    for name, frame in tables.items():
        write_table(f"{name}.tsv", frame)
    predictions, _ = study.predict(steps.params("predictions"), "model.json", [])
    return predictions, Performance.of(predictions, "cross_validation.tsv")
