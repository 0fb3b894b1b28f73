rule draw_maps:
    """The paper's Fig. 1."""
    input:
        RECORDS,
        DATA,
        cases=expand("results/maps/{{subject}}/{case}/{{measure}}.nii.gz", case=study.cases),
        median="results/stability/{subject}/{measure}_median.nii.gz",
        iqr="results/stability/{subject}/{measure}_iqr.nii.gz",
    output:
        figure("maps_{subject}_{region}_{measure}"),
    log:
        "results/logs/figures/maps_{subject}_{region}_{measure}.log",
    wildcard_constraints:
        subject=one_of(study.sampled),
    conda:
        "../../envs/howsure.yaml"
    resources:
        **resources(NEEDS.subject),
    params:
        subject=lambda w, output: study.subject(w.subject),
        regions=study.regions,
        data=lambda w: (study.scans_digest(w.subject), study.label_digest(w.subject)),
        modalities=study.model.settings["modalities"],
        synthetic=study.synthetic,
        code=code_digest(f"{STEPS}.draw_maps"),
    script:
        "../scripts/draw_maps.py"


rule draw_statistics:
    """The paper's Figs 2 and 3, and explained variance."""
    input:
        RECORDS,
        summaries=SUMMARIES,
        judgements=lambda w: JUDGEMENTS if w.kind == "correlation" else [],
    output:
        figure("{kind,correlation|levels|pca}_{region}_{measure}"),
    log:
        "results/logs/figures/{kind}_{region}_{measure}.log",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **resources(NEEDS.whole),
    params:
        cases=study.families,
        regions=list(study.regions),
        shown=lambda w: [w.subject] if w.get("subject") else study.tested[:2],
        synthetic=study.synthetic,
        code=code_digest(f"{STEPS}.draw_statistics"),
    script:
        "../scripts/draw_statistics.py"


use rule draw_statistics as draw_subject_correlation with:
    output:
        figure("{kind,correlation}_{subject}_{region}_{measure}"),
    log:
        "results/logs/figures/{kind}_{subject}_{region}_{measure}.log",
    wildcard_constraints:
        subject=one_of(study.tested),


rule draw_trust:
    input:
        RECORDS,
        judgements=JUDGEMENTS,
    output:
        figure("{kind,noise|usefulness|reliability}_{region}"),
    log:
        "results/logs/figures/{kind}_{region}.log",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **resources(NEEDS.whole),
    params:
        cases=study.families,
        regions=list(study.regions),
        target=TRUST["repeatability"],
        synthetic=study.synthetic,
        code=code_digest(f"{STEPS}.draw_trust"),
    script:
        "../scripts/draw_trust.py"


rule draw_review:
    input:
        RECORDS,
        subjects=rules.review.output.subjects,
    output:
        figure("review"),
    log:
        "results/logs/figures/review.log",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **resources(NEEDS.whole),
    params:
        regions=list(study.regions),
        good_dice=TRUST["good_dice"],
        synthetic=study.synthetic,
        code=code_digest(f"{STEPS}.draw_trust"),
    script:
        "../scripts/draw_review.py"


if study.trains:

    rule draw_training:
        input:
            RECORDS,
            history=rules.train.output.history,
        output:
            figure("training"),
        log:
            "results/logs/figures/training.log",
        conda:
            "../../envs/howsure.yaml"
        params:
            subjects=[len(study.training[part]) for part in ("train", "validation")],
            synthetic=study.synthetic,
            code=code_digest("howsure.segmentation.figures.training"),
        script:
            "../scripts/draw_training.py"


rule segmentation:
    input:
        rules.maps.input,
        lambda w: to_ask_for(rules.summarise, subject=study.tested),
        rules.tabulate.output,
        rules.tabulate_trust.output,
        rules.recommend.output,
        rules.review.output,
        lambda w: [path for name in targets.figures(study) for path in figure(name)],
        targets.exports(study),
        ["results/contours/predictions.tsv"] if contours else [],
