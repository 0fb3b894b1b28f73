TRUST = study.settings["trust"]
TRUST_TABLES = [
    "noise",
    "noise_mean",
    "usefulness",
    "usefulness_mean",
    "calibration",
    "reliability",
]
JUDGED = [*(f"{name}.nii.gz" for name in SAMPLED), "mean.json", "samples.npz"]


rule judge:
    """One subject's noise, usefulness and agreement."""
    input:
        RECORDS,
        DATA,
        [f"results/maps/{{subject}}/{case}/{name}" for case in study.cases for name in JUDGED],
        plain=rules.predict.output.mean,
        median=rules.summarise.output.entropy_median,
    output:
        "results/stability/{subject}/judgement.npz",
    log:
        "results/logs/judge/{subject}.log",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **resources(NEEDS.subject),
    params:
        folders=case_folders,
        regions=study.regions,
        subject=lambda w, output: study.subject(w.subject),
        label_digest=lambda w: study.label_digest(w.subject),
        code=code_digest(f"{STEPS}.judge"),
    script:
        "../scripts/judge.py"


JUDGEMENTS = expand(rules.judge.output, subject=study.tested)
# With the validation subjects, whose labels choose and calibrate.
ALL_NUMBERS = expand([rules.summarise.output.numbers, *rules.judge.output], subject=study.sampled)


rule tabulate_trust:
    input:
        RECORDS,
        judgements=JUDGEMENTS,
    output:
        **{name: f"results/tables/{name}.tsv" for name in TRUST_TABLES},
    log:
        "results/logs/tabulate_trust.log",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **resources(NEEDS.whole),
    params:
        regions=list(study.regions),
        samples=[(case, study.samples(case)) for case in study.cases],
        repeatability=TRUST["repeatability"],
        code=code_digest(f"{STEPS}.tabulate_trust"),
    script:
        "../scripts/tabulate_trust.py"


rule recommend:
    """Which case to use, and which to avoid."""
    input:
        RECORDS,
        numbers=ALL_NUMBERS,
        sidecars=expand(rules.sample.output.mean_about, subject=study.tested[0], case=study.cases),
    output:
        config="results/recommendation.yaml",
        cases="results/tables/cases.tsv",
    log:
        "results/logs/recommend.log",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **resources(NEEDS.whole),
    params:
        roles=study.roles,
        repeatability=TRUST["repeatability"],
        code=code_digest(f"{STEPS}.recommend"),
    script:
        "../scripts/recommend.py"


rule review:
    """Which subjects to look at."""
    input:
        RECORDS,
        numbers=ALL_NUMBERS,
    output:
        subjects="results/tables/subjects.tsv",
        lights="results/tables/lights.tsv",
    log:
        "results/logs/review.log",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **resources(NEEDS.whole),
    params:
        roles=study.roles,
        regions=list(study.regions),
        trust={key: TRUST[key] for key in ("good_dice", "max_error", "confidence")}
        | {"unseen": study.unseen},
        code=code_digest(f"{STEPS}.review"),
    script:
        "../scripts/review.py"


rule export_qu_brats:
    """The test subjects' segmentations and one kind of map, as the QU-BraTS challenge takes them."""
    input:
        RECORDS,
        plain=expand(rules.predict.output.mean, subject=study.tested),
        maps=lambda w: expand(
            "results/maps/{subject}/{case}/{name}.nii.gz",
            subject=study.tested,
            case=w.case,
            name=w.measure.replace("predictive_entropy", "mean"),
        ),
    output:
        directory("results/qu_brats/{case}/{measure}"),
    log:
        "results/logs/qu_brats/{case}/{measure}.log",
    wildcard_constraints:
        measure="entropy|variance|predictive_entropy|mutual_information",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **resources(NEEDS.export),
    params:
        code=code_digest(f"{STEPS}.export_qu_brats"),
    script:
        "../scripts/export_qu_brats.py"
