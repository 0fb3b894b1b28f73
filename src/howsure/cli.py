"""The `howsure` command. Each subcommand imports what it needs, so that starting is quick."""

import argparse
import os
import shlex
import sys
from pathlib import Path

import howsure
from howsure.errors import InputError, exit_on_input_error, printable


def main() -> None:
    parser = _parser()
    arguments, rest = parser.parse_known_args()
    if rest and arguments.command is not _run:
        parser.error(f"unrecognised arguments: {' '.join(rest)}")
    with exit_on_input_error():
        arguments.command(argparse.Namespace(**vars(arguments), rest=rest))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="howsure", description=howsure.__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    init = commands.add_parser(
        "init",
        help="write a config for your data",
        description="Writes a short, commented config. An existing file is never replaced.",
    )
    init.add_argument(
        "data",
        nargs="?",
        type=Path,
        metavar="PATH",
        help="a BraTS, Decathlon or nnU-Net folder, a sample sheet, or a radiomics table",
    )
    init.add_argument(
        "--model",
        action="append",
        default=[],
        type=Path,
        metavar="PATH",
        help="a MONAI bundle, an nnU-Net results folder, or weights or a torch.export archive "
        "(repeat it for an ensemble)",
    )
    init.add_argument("--factory", metavar="FILE.py:FUNCTION", help="what builds your network")
    init.add_argument(
        "-o", "--output", type=Path, default="config.yaml", metavar="FILE", help="(config.yaml)"
    )
    init.set_defaults(command=_init)

    check = commands.add_parser(
        "check",
        help="list every problem, try the model, and estimate time, memory and disk",
        description="Checks the config and the inputs, and tries the model on one subject.",
    )
    _add_config_options(check)
    check.add_argument("--all", action="store_true", help="read every voxel, however long it takes")
    check.set_defaults(command=_check)

    run = commands.add_parser(
        "run",
        allow_abbrev=False,  # the other options are Snakemake's
        help="run the workflow, into ./results",
        usage="howsure run [TARGET ...] [--configfile FILE] [Snakemake's options]",
        description="Targets are segmentation, maps, radiomics, report, or the path of any output. "
        "With no data configured, this runs a demo on synthetic data.",
    )
    _add_config_options(run)
    run.add_argument(
        "--profile", action="append", default=[], help="slurm, or a Snakemake profile of your own"
    )
    run.set_defaults(command=_run)

    assess = commands.add_parser(
        "assess",
        help="apply a saved radiomics model to new patients",
        description="Prints the rows of predictions.tsv for new patients. For research use only.",
    )
    assess.add_argument("model", type=Path, help="a model.json")
    assess.add_argument("table", type=Path, help="the patients' features, or images and masks")
    assess.add_argument("--pages", type=Path, metavar="FOLDER", help="write each patient's page")
    assess.add_argument("--id", metavar="COLUMN", help="the column that names the patients")
    assess.add_argument("--contour", metavar="NAME", help="the structure to take from an RTSTRUCT")
    assess.add_argument(
        "--perturbations", type=int, metavar="N", help="try N perturbed contours of each mask"
    )
    assess.add_argument("--perturbation-mm", type=float, metavar="MM", help="their usual shift (1)")
    assess.set_defaults(command=_assess)
    return parser


def _add_config_options(parser: argparse.ArgumentParser) -> None:
    """As Snakemake's, except that an option given twice counts twice."""
    for names, value, purpose in (
        (("--configfile", "--configfiles"), "FILE", "the keys that differ from the defaults"),
        (("--config", "-C"), "KEY=VALUE", "such as seed=1 or 'segmentation={samples: 10}'"),
    ):
        parser.add_argument(
            *names, nargs="+", action="extend", default=[], metavar=value, help=purpose
        )


def _init(arguments: argparse.Namespace) -> None:
    from howsure.commands.init import init

    kind = init(arguments.output, arguments.data, arguments.model, arguments.factory)
    option = f"--configfile {shlex.quote(str(arguments.output))}"
    print(
        f"Wrote {arguments.output}, for {kind}. Read it, mend any line that says TO DO, and then:\n"
        f"  howsure check {option}\n  howsure run {option}"
    )


def _check(arguments: argparse.Namespace) -> None:
    from howsure import settings
    from howsure.commands.check import check

    for line in check(settings.load(arguments.configfile, arguments.config), arguments.all):
        print(printable(line), flush=True)


def _run(arguments: argparse.Namespace) -> None:
    from howsure import settings

    # Snakemake reads the config before the Snakefile can, and meets a fault with a traceback.
    for name in arguments.configfile[1:]:
        if not Path(name).suffix and not Path(name).is_file():
            raise InputError(f"{name}: no such config file. A target goes before --configfile")
    settings.load(arguments.configfile, arguments.config)
    command = [sys.executable, "-P", "-m", "snakemake"]
    command += ["--configfile", *arguments.configfile] if arguments.configfile else []
    command += ["--config", *arguments.config] if arguments.config else []
    command += ["--snakefile", str(settings.SNAKEFILE)]  # which ends those lists
    for profile in arguments.profile:
        ours = settings.ROOT / "profiles" / profile.removeprefix("profiles/")
        command += [
            "--profile",
            str(ours) if ours.is_dir() and not Path(profile).exists() else profile,
        ]
    os.execv(sys.executable, [*command, *arguments.rest])


def _assess(arguments: argparse.Namespace) -> None:
    from howsure.radiomics.assess import assess_table
    from howsure.radiomics.saved import read_model
    from howsure.tables import format_table

    rows = assess_table(
        read_model(arguments.model),
        arguments.table,
        pages=arguments.pages,
        id_column=arguments.id,
        contour=arguments.contour,
        perturbations=arguments.perturbations,
        perturbation_mm=arguments.perturbation_mm,
    )
    sys.stdout.buffer.write(format_table(rows).encode())
