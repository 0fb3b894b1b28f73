"""Finding, checking and reading subjects. Nothing here imports torch."""
