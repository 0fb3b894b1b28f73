from howsure.radiomics.plan import templates_digest

CASE = contours.settings["case"]


rule contour_subject:
    """One subject's features under each sampled segmentation."""
    input:
        RECORDS,
        DATA,
        plain=rules.predict.output.mean,
        samples=f"results/maps/{{subject}}/{CASE}/samples.npz",
    output:
        "results/contours/subjects/{subject}.json",
    log:
        "results/logs/contours/subjects/{subject}.log",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **resources(NEEDS.contours),
    params:
        job=lambda w, output: contours.job(study, w.subject),
        made_with=lambda w: study.sampling(w.subject, CASE)["key"],
        choice=[contours.settings[key] for key in ("region", "modality")],
        record=contours.record,
        code=code_digest(f"{STEPS}.contours"),
    script:
        "../scripts/contour_subject.py"


rule contours:
    """Each feature's interval and repeatability, and each subject's spread of risk."""
    input:
        RECORDS,
        subjects=expand(rules.contour_subject.output, subject=study.tested),
        model=[] if contours.digest else contours.model,
        trained=[] if contours.digest else "results/radiomics/cross_validation.tsv",
    output:
        **{
            name: f"results/contours/{name}.tsv"
            for name in ("predictions", "samples", "intervals", "repeatability")
        },
        pages=directory("results/contours/patients"),
    log:
        "results/logs/contours/risk.log",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **resources(NEEDS.whole),
    params:
        model=lambda w, output: contours.model,
        digest=contours.digest,
        ids=study.tested,
        code=code_digest("howsure.radiomics.assess", "howsure.radiomics.contour_tables"),
        templates=templates_digest(),
    script:
        "../scripts/contours.py"
