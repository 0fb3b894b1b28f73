# Snakemake looks for profiles/default beside the Snakefile that it starts from.
include: "workflow/Snakefile"


# It takes no default target from an included file.
if not workflow.default_target:
    workflow.default_target = workflow.modifier.avail_rulename("all")
