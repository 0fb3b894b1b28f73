"""The report of a large study: its size, and the time to build and to open it.

    python benchmarks/report.py --configfile study.yaml [--results results] [--subjects 78]

It takes a finished study, and makes up the number with links to its test subjects' results. So
the subjects are full-size, but repeat; each is still packed into the page on its own.
"""

import argparse
import resource
import tempfile
import time
from itertools import cycle
from pathlib import Path

import pandas as pd
from browser import chromium, opened

from howsure import settings
from howsure.planning import make_plans
from howsure.report import plan
from howsure.report.packing import pack_subject
from howsure.report.page import write_report
from howsure.report.sources import read_result
from howsure.tables import write_table


def pack(study, name, results, output):
    maps = {
        measure: [
            *(f"{results}/maps/{name}/{case}/{measure}.nii.gz" for case in study.cases),
            *(f"{results}/stability/{name}/{measure}_{kind}.nii.gz" for kind in ("median", "iqr")),
        ]
        for measure in study.measures
    }
    model, plain = study.model.settings, f"{results}/predictions/{name}.nii.gz"
    subject = study.subject(name)
    pack_subject(subject, model["modalities"], model["ct"], study.regions, plain, maps, output)


def link(results, folder, originals, shown):
    """Fill `folder` as if each of `originals`' keys were a subject. Gives their figures."""
    for part in ("maps", "tables", "figures"):
        (folder / part).mkdir()
    for path in [*results.glob("tables/*"), *results.glob("figures/*"), *results.iterdir()]:
        if not (own := folder / path.relative_to(results)).exists() and own.stem != "report":
            own.symlink_to(path)
    rows = read_result(results / "tables/subjects.tsv")
    figures = [figure for figure in shown if figure.kind != "maps"]
    for name, original in originals.items():
        (folder / "maps" / name).symlink_to(results / "maps" / original)
        (folder / f"viewer/{name}.zip").symlink_to(f"{original}.zip")
        figures += [f._replace(subject=name) for f in shown if f.subject == original]
    copies = [rows[rows["subject"] == old].assign(subject=new) for new, old in originals.items()]
    write_table(folder / "tables/subjects.tsv", pd.concat(copies))
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--configfile", nargs="+", default=[])
    parser.add_argument("--results", type=Path, default=Path("results"))
    parser.add_argument("--subjects", type=int, default=78)
    parser.add_argument("--keep", type=Path, help="where to leave the page")
    arguments = parser.parse_args()
    config, results = settings.load(arguments.configfile), arguments.results.resolve()
    plans = make_plans(config, voxels=False)
    study, stated = plans.segmentation, plan.outline(config, plans)
    names = [f"link_{number + 1:03}" for number in range(arguments.subjects)]
    originals = dict(zip(names, cycle(study.tested), strict=False))
    stated["segmentation"]["tested"] = names
    print(f"{len(names)} subjects, as links to the results of {len(set(originals.values()))}")

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in dict.fromkeys(originals.values()):
            start = time.process_time()
            pack(study, name, results, folder / f"viewer/{name}.zip")
            print(f"packing {name}: {time.process_time() - start:.1f} s of CPU")
        figures = link(results, folder, originals, plan.figures(config, plans))
        page = arguments.keep or folder / "report.html"
        start, used = time.perf_counter(), time.process_time()
        write_report(stated, figures, folder, page, folder / "sentences.txt")
        wall, used = time.perf_counter() - start, time.process_time() - used
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"building: {wall:.1f} s ({used:.1f} s of CPU); peak memory {peak:.1f} GB")
        print(f"size: {page.stat().st_size / 1e6:.1f} MB")
        with chromium() as browser, opened(browser, page) as tab:
            print(f"opening, until the viewer is drawn: {tab.evaluate('performance.now()'):.0f} ms")
            print(f"viewers: {tab.locator('#subject option').count()}, with", end=" ")
            print("; ".join(tab.locator("#viewer-note b").all_inner_texts()))


if __name__ == "__main__":
    main()
