"""Imports run one way. Those inside functions, and those only for types, count too."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import howsure

ROOT = Path(howsure.__file__).parent
# A module may import from its own layer and from those above it here. The longest name that fits
# decides, so a package stands for each of its modules that is not named.
LAYERS = {
    "plumbing": """errors files amounts state fingerprints config_files settings privacy plotting
        progress_bar evidence runs.results runs.submissions runs.environments runs.claims runs.jobs
        runs.worker""",
    "reading": "images tables",
    "subjects": "segmentation.data",
    "scans": """segmentation.foreground segmentation.scans segmentation.slabs
        segmentation.atlas segmentation.families""",
    "perturbations": "segmentation.perturbations",
    "networks": "segmentation.models segmentation.training",
    "sampling": "segmentation",
    "analysis": "segmentation.analysis segmentation.summaries segmentation.swaps",
    "figures": "segmentation.figures",
    "radiomics": "radiomics",
    "jobs' steps": "segmentation.steps",
    "plans": """segmentation.study segmentation.targets segmentation.contours segmentation.trial
        planning runs.needs""",
    "the report": "report",
    "a run": "runs",
    "interfaces": "commands cli api __init__ __main__",
}
PLACES = {name: place for place, names in enumerate(LAYERS.values()) for name in names.split()}
FILES = {".".join(p.relative_to(ROOT).with_suffix("").parts): p for p in ROOT.rglob("*.py")}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        for package, *parts in (name.split(".") for name in names):
            whole, parent = parts, parts[:-1]
            ways = map(".".join, (whole, [*whole, "__init__"], parent, [*parent, "__init__"]))
            if package == "howsure":
                yield next(way for way in ways if way in FILES)


IMPORTS = {module: set(imported_by(path)) for module, path in FILES.items()}


def place(module):
    fitting = [name for name in PLACES if f"{module}.".startswith(f"{name}.")]
    assert fitting, f"give {module} a layer"
    return PLACES[max(fitting, key=len)]


def test_no_module_imports_from_a_later_layer():
    places = {module: place(module) for module in IMPORTS}
    pairs = [(module, other) for module, others in IMPORTS.items() for other in others]
    assert ("segmentation.steps.sample", "segmentation.sampling") in pairs
    assert [(module, other) for module, other in pairs if places[other] > places[module]] == []


def test_no_imports_go_round_in_a_circle():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(FILES)


def test_radiomics_knows_nothing_of_segmentation():
    used = set().union(*(IMPORTS[module] for module in IMPORTS if module.startswith("radiomics.")))
    assert [module for module in used if module.startswith("segmentation.")] == []
