"""howsure from Python, on the functions that the workflow calls. See docs/python.md."""

from howsure.api.light import Light, fit_light, load_light
from howsure.api.sampling import CASES, Maps, Model, Scan, load_model, read_scan, sample
from howsure.api.stability import Stability, compare
from howsure.errors import InputError

__all__ = [
    "CASES",
    "InputError",
    "Light",
    "Maps",
    "Model",
    "Scan",
    "Stability",
    "compare",
    "fit_light",
    "load_light",
    "load_model",
    "read_scan",
    "sample",
]
