ACROSS = [f"{measure}_{name}" for measure in study.measures for name in ("median", "iqr")]
TABLES = [
    "dice",
    "masks",
    *expand("{name}{end}", name=["correlation", "pca", "levels"], end=["", "_mean"]),
]


rule summarise:
    """Compare one subject's maps across the cases."""
    input:
        RECORDS,
        DATA,
        maps=expand(
            "results/maps/{{subject}}/{case}/{name}.nii.gz",
            case=study.cases,
            name=["mean", *study.measures],
        ),
        plain=rules.predict.output.mean,
    output:
        **with_sidecars("results/stability/{subject}/", ACROSS),
        numbers="results/stability/{subject}/summary.npz",
    log:
        "results/logs/summarise/{subject}.log",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **resources(NEEDS.subject),
    params:
        folders=case_folders,
        made_with=lambda w: [study.sampling(w.subject, case)["key"] for case in study.cases],
        measures=study.measures,
        regions=study.regions,
        label=lambda w, output: study.subjects[w.subject].label,
        label_digest=lambda w: study.label_digest(w.subject),
        code=code_digest(f"{STEPS}.summarise"),
    script:
        "../scripts/summarise.py"


SUMMARIES = expand(rules.summarise.output.numbers, subject=study.tested)


rule tabulate:
    input:
        RECORDS,
        summaries=SUMMARIES,
    output:
        **{name: f"results/tables/{name}.tsv" for name in TABLES},
    log:
        "results/logs/tabulate.log",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **resources(NEEDS.whole),
    params:
        cases=list(study.cases),
        measures=study.measures,
        regions=list(study.regions),
        code=code_digest(f"{STEPS}.tabulate"),
    script:
        "../scripts/tabulate_study.py"
