"""results/report.html and findings.txt, from the results of both halves of the workflow."""
