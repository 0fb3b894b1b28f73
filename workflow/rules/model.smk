rule check_model:
    """Describe the model. Priority puts this first; other jobs try the model themselves if not."""
    input:
        DATA,
        unless_made_with(study.model_check["key"], "results/model/model.json"),
    output:
        about="results/model/model.json",
    log:
        "results/logs/check_model.log",
    priority: len(study.subjects) + 1
    conda:
        "../../envs/howsure.yaml"
    threads: network_threads(beside_a_gpu=1)
    resources:
        **network_resources(NEEDS.sampling),
    params:
        task=f"{STEPS}.checked:run",
        key=study.model_check["key"],
        job=lambda w, output: handed_over("check_model", lambda: study.model_check, output),
    shell:
        IN_WORKER


if study.trains:

    rule train:
        """Train the network. A killed job resumes from its last checkpoint."""
        input:
            DATA,
            unless_made_with(study.training["key"], "results/model/training.json"),
        output:
            weights=WEIGHTS[0],
            history="results/model/training.json",
        log:
            "results/logs/train.log",
        conda:
            "../../envs/howsure.yaml"
        threads: network_threads(beside_a_gpu=8)
        resources:
            **network_resources(NEEDS.training),
        params:
            task=f"{STEPS}.checked:run",
            key=study.training["key"],
            job=lambda w, output: handed_over("train", lambda: study.training, output),
        shell:
            IN_WORKER
