from howsure.fingerprints import code_digest
from howsure.report import plan as report_plan
from howsure.runs.executors import is_module

OUTLINE = report_plan.outline(config, plans)
SHOWN = report_plan.figures(config, plans)

# The caption reads the whole workflow's config, and speaks for all of its report.
if not is_module(workflow):

    report: "../report/workflow.rst"


if study:

    rule pack_viewer:
        """One subject's slices, small enough for the report."""
        input:
            RECORDS,
            DATA,
            **{
                measure: [
                    *(f"results/maps/{{subject}}/{case}/{measure}.nii.gz" for case in study.cases),
                    f"results/stability/{{subject}}/{measure}_median.nii.gz",
                    f"results/stability/{{subject}}/{measure}_iqr.nii.gz",
                ]
                for measure in study.measures
            },
            plain="results/predictions/{subject}.nii.gz",
        output:
            "results/viewer/{subject}.zip",
        log:
            "results/logs/viewer/{subject}.log",
        conda:
            "../../envs/howsure.yaml"
        resources:
            **resources(NEEDS.subject),
        params:
            subject=lambda w, output: study.subject(w.subject),
            data=lambda w: (study.scans_digest(w.subject), study.label_digest(w.subject)),
            modalities=study.model.settings["modalities"],
            ct=study.model.settings["ct"],
            regions=study.regions,
            cases=list(study.cases),
            measures=study.measures,
            code=code_digest("howsure.report.packing"),
        script:
            "../scripts/pack_viewer.py"


# `snakemake --report` prints the `params` of the job that marks a file. Those of the figures' own
# jobs name users' files, so the figures are marked here.
rule write_report:
    input:
        RECORDS,
        [
            report(
                f"results/figures/{shown.name}.png",
                caption=f"../report/{shown.kind}.rst",
                category=report_plan.KINDS[shown.kind][0],
                subcategory=report_plan.KINDS[shown.kind][1],
                labels={"figure": shown.label or report_plan.KINDS[shown.kind][1]},
            )
            for shown in SHOWN
        ],
        [f"results/{name}" for name in report_plan.tables(OUTLINE)],
        lambda _: [f"results/{name}" for name in report_plan.other_sources(OUTLINE)],
    output:
        page="results/report.html",
        findings=report(
            "results/findings.txt", caption="../report/findings.rst", category="Findings"
        ),
    log:
        "results/logs/report.log",
    conda:
        "../../envs/howsure.yaml"
    params:
        outline=lambda _: OUTLINE,
        figures=lambda _: [list(shown) for shown in SHOWN],
        code=lambda _: code_digest("howsure.report.page"),
        assets=lambda _: report_plan.assets_digest(),
    script:
        "../scripts/write_report.py"


rule report:
    input:
        rules.write_report.output,
    localrule: True
