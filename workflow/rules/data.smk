if study.synthetic:

    rule phantoms:
        """Make the demo's synthetic scans."""
        input:
            unless_made_with(study.phantoms["key"], DATA[0]),
        output:
            about=DATA[0],
            scans=[path for subject in study.subjects.values() for path in subject.files],
        log:
            "results/logs/phantoms.log",
        conda:
            "../../envs/howsure.yaml"
        params:
            task=f"{STEPS}.make_phantoms:make_phantoms",
            key=study.phantoms["key"],
            job=lambda w, output: posted(lambda: {**study.phantoms, "about": output.about}),
        shell:
            IN_WORKER


rule split:
    """Record which subjects train, validate and test."""
    input:
        RECORDS,
    output:
        "results/tables/split.tsv",
    log:
        "results/logs/split.log",
    conda:
        "../../envs/howsure.yaml"
    params:
        rows=[(s.name, s.grade, s.split) for s in study.subjects.values()],
    script:
        "../scripts/split.py"
