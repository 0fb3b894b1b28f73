"""Time the paper's whole study, from the command to the report, on copies of one subject.

Each copy has a name of its own, so it is read, sampled with its own random numbers, and written.
Without a SUBJECT, a synthetic one of BraTS's size is repeated. Training is not counted.
"""

import json
import statistics
import tempfile
from pathlib import Path

import torch
from sampling import arguments_for, megabytes, run, study_of, subject_and_weights


def main():
    parser = arguments_for(__doc__)
    parser.add_argument("--subjects", type=int, default=78)
    parser.add_argument("--device", default="cuda", help="cpu tries this script without a GPU")
    arguments = parser.parse_args()
    if arguments.device == "cuda":
        if not torch.cuda.is_available():
            parser.error("torch finds no GPU")
        print(torch.cuda.get_device_name(), "with torch", torch.__version__, flush=True)

    with tempfile.TemporaryDirectory() as name:
        scratch, count = Path(name), arguments.subjects
        subject, weights = subject_and_weights(arguments, scratch)
        study = study_of(scratch / "test.tsv", subject, weights, arguments.samples, count)
        options = ["--cores", "8", "--resources", "gpu=1"]
        seconds, peak = run(scratch, "all", study | {"device": arguments.device}, *options)
        sidecars = (scratch / "results/maps").glob("*/*/mean.json")
        cases = [json.loads(path.read_text())["seconds"] for path in sidecars]
        kind = "real" if arguments.subject else "synthetic"
        print(f"copies of a {kind} subject: {count} × 14 cases × {arguments.samples} samples")
        print(f"{seconds / 60:.1f} min, of which {sum(cases) / 60:.1f} sampling")
        print(f"{statistics.mean(cases) / arguments.samples:.4f} s a sample")
        print(f"{megabytes(scratch / 'results') / 1000:.2f} GB of results; {peak:.1f} GB of memory")


if __name__ == "__main__":
    main()
