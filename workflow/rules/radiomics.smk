include: "radiomics_common.smk"


rule radiomics:
    input:
        "results/radiomics/features.tsv",
        "results/radiomics/predictions.tsv",
        "results/radiomics/index.html",
        list(CONTOUR_TABLES.values()),
        expand(
            "results/figures/radiomics_{figure}.{suffix}",
            figure=["feature_space", "distances", "calibration", "lights"],
            suffix=["png", "pdf"],
        ),
    localrule: True


rule radiomics_synthetic_cohort:
    input:
        RECORDS,
    output:
        cohort=DEMO / "cohort.csv",
        patients=DEMO / "patients.csv",
        scans=[path for job in RADIOMICS_JOBS.values() for path in job.needs],
    log:
        "results/logs/radiomics/synthetic_cohort.log",
    conda:
        "../../envs/howsure.yaml"
    params:
        seed=radiomics_plan.settings["seed"],
        code=code_digest("howsure.radiomics.phantoms"),
    script:
        "../scripts/radiomics_synthetic_cohort.py"


# A shell command, because Snakemake reruns every job of a script that is touched or reinstalled.
rule radiomics_lesion:
    input:
        RECORDS,
        lambda wildcards: RADIOMICS_JOBS[wildcards.scan].needs,
    output:
        "results/radiomics/lesions/{scan}.json",
    log:
        "results/logs/radiomics/lesions/{scan}.log",
    wildcard_constraints:
        scan="[0-9a-f]{16}",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **resources(lambda w: needs.lesion(IMAGES[w.scan])),
    params:
        task="howsure.radiomics.scans:measure_job",
        made_with=lambda w: RADIOMICS_JOBS[w.scan].argument,
        job=lambda w, output: lesion_job(RADIOMICS_JOBS[w.scan], output[0]),
    shell:
        IN_LESION_WORKER


rule radiomics_features:
    input:
        RECORDS,
        lesions=COHORT_LESIONS,
    output:
        "results/radiomics/features.tsv",
    log:
        "results/logs/radiomics/features.log",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **COHORT_RESOURCES,
    params:
        settings=lambda _: radiomics_plan.params("features"),
        code=code_digest("howsure.radiomics.study"),
    script:
        "../scripts/radiomics_features.py"


rule radiomics_model:
    input:
        RECORDS,
        lesions=lesions_for_a_model,
    output:
        model="results/radiomics/model.json",
        distances="results/radiomics/distances.tsv",
        cross_validation="results/radiomics/cross_validation.tsv",
        notes="results/radiomics/notes.json",
    log:
        "results/logs/radiomics/model.log",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **COHORT_RESOURCES,
    params:
        settings=lambda _: radiomics_plan.params("model"),
        code=code_digest("howsure.radiomics.study"),
    script:
        "../scripts/radiomics_model.py"


if OUTLINES:

    rule radiomics_outlines:
        """One patient's features under perturbations of their mask."""
        input:
            RECORDS,
            lambda wildcards: OUTLINE_JOBS[wildcards.scan].needs,
        output:
            "results/radiomics/outlines/{scan}.json",
        log:
            "results/logs/radiomics/outlines/{scan}.log",
        wildcard_constraints:
            scan="[0-9a-f]{16}",
        conda:
            "../../envs/howsure.yaml"
        resources:
            **resources(lambda w: needs.lesion(IMAGES[w.scan], PERTURBATIONS)),
        params:
            task="howsure.radiomics.outlines:measure_job",
            made_with=lambda w: OUTLINE_JOBS[w.scan].argument,
            job=lambda w, output: lesion_job(OUTLINE_JOBS[w.scan], output[0]),
        shell:
            IN_LESION_WORKER

    rule radiomics_contours:
        input:
            model=rules.radiomics_model.output.model,
            outlines=OUTLINES,
        output:
            **CONTOUR_TABLES,
        log:
            "results/logs/radiomics/contours.log",
        conda:
            "../../envs/howsure.yaml"
        resources:
            **COHORT_RESOURCES,
        params:
            settings=lambda _: radiomics_plan.params("predictions"),
            code=code_digest("howsure.radiomics.study"),
        script:
            "../scripts/radiomics_contours.py"


rule radiomics_predictions:
    input:
        model=rules.radiomics_model.output.model,
        cross_validation=rules.radiomics_model.output.cross_validation,
        lesions=COHORT_LESIONS + NEW_LESIONS,
        outlines=OUTLINES,
    output:
        predictions="results/radiomics/predictions.tsv",
        new_features="results/radiomics/new_features.tsv",
        metrics="results/radiomics/metrics.tsv",
        lights="results/radiomics/lights.tsv",
    log:
        "results/logs/radiomics/predictions.log",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **COHORT_RESOURCES,
    params:
        settings=lambda _: radiomics_plan.params("predictions"),
        code=code_digest("howsure.radiomics.study", "howsure.radiomics.performance"),
    script:
        "../scripts/radiomics_predictions.py"


rule radiomics_figure:
    input:
        **rules.radiomics_predictions.input,
    output:
        multiext("results/figures/radiomics_{figure}", ".png", ".pdf"),
    log:
        "results/logs/radiomics/figure_{figure}.log",
    wildcard_constraints:
        figure="feature_space|distances|calibration|lights",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **COHORT_RESOURCES,
    params:
        settings=lambda _: radiomics_plan.params("predictions"),
        code=code_digest("howsure.radiomics.study", "howsure.radiomics.figures"),
    script:
        "../scripts/radiomics_figure.py"


rule radiomics_pages:
    input:
        **rules.radiomics_predictions.input,
        notes=rules.radiomics_model.output.notes,
    output:
        summary="results/radiomics/index.html",
        pages=directory("results/radiomics/patients"),
    log:
        "results/logs/radiomics/pages.log",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **resources(lambda w: needs.cohort(COHORT_TABLES, len(IMAGES), PAGES)),
    params:
        settings=lambda _: radiomics_plan.params("predictions"),
        limit=radiomics_plan.settings["pages"],
        code=code_digest("howsure.radiomics.study", "howsure.radiomics.pages"),
        templates=templates_digest(),
    script:
        "../scripts/radiomics_pages.py"
