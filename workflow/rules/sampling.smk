from howsure.segmentation.maps import SAMPLED


rule predict:
    """One pass of the unperturbed network."""
    input:
        DATA,
        WEIGHTS,
        lambda w: unless_made_with(
            study.prediction(w.subject)["key"], f"results/predictions/{w.subject}.json"
        ),
    output:
        mean="results/predictions/{subject}.nii.gz",
        about="results/predictions/{subject}.json",
    log:
        "results/logs/predict/{subject}.log",
    priority: in_turn
    conda:
        "../../envs/howsure.yaml"
    threads: network_threads(beside_a_gpu=1)
    resources:
        **network_resources(NEEDS.sampling),
    params:
        task=f"{STEPS}.checked:run",
        key=lambda w: study.prediction(w.subject)["key"],
        job=lambda w, output: handed_over(
            "predict", lambda: study.prediction(w.subject), output, ["mean"], WEIGHTS
        ),
    shell:
        IN_WORKER


rule sample:
    """The maps of one subject in one case."""
    input:
        DATA,
        WEIGHTS,
        lambda w: unless_made_with(
            study.sampling(w.subject, w.case)["key"],
            f"results/maps/{w.subject}/{w.case}/mean.json",
        ),
    output:
        **with_sidecars("results/maps/{subject}/{case}/", SAMPLED),
        samples="results/maps/{subject}/{case}/samples.npz",
    log:
        "results/logs/sample/{subject}/{case}.log",
    priority: in_turn
    conda:
        "../../envs/howsure.yaml"
    threads: network_threads(beside_a_gpu=1)
    resources:
        **network_resources(NEEDS.sampling),
    params:
        task=f"{STEPS}.checked:run",
        key=lambda w: study.sampling(w.subject, w.case)["key"],
        job=lambda w, output: handed_over(
            "sample",
            lambda: study.sampling(w.subject, w.case),
            output,
            [*SAMPLED, "samples"],
            WEIGHTS,
        ),
    shell:
        IN_WORKER


rule predictive_entropy:
    input:
        rules.sample.output.mean,
        RECORDS,
    output:
        **with_sidecars("results/maps/{subject}/{case}/", ["predictive_entropy"]),
    log:
        "results/logs/predictive_entropy/{subject}/{case}.log",
    conda:
        "../../envs/howsure.yaml"
    resources:
        **resources(NEEDS.subject),
    params:
        code=code_digest(f"{STEPS}.predictive_entropy"),
    script:
        "../scripts/predictive_entropy.py"


rule maps:
    input:
        rules.split.output,
        rules.check_model.output,
        lambda w: to_ask_for(rules.sample, subject=study.tested, case=study.cases),
        lambda w: to_ask_for(
            rules.predictive_entropy,
            subject=study.tested,
            case=study.cases if "predictive_entropy" in study.measures else [],
        ),
