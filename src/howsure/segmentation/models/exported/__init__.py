"""Running a `torch.export` archive as data.

`torch.export.load` unpickles parts of an archive and evaluates its shape expressions as Python, so
it can run any code. This package reads only the archive's JSON and raw tensors, and calls only
listed operators.
"""
