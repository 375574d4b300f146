"""Stage 6: report.json, and the reports that are drawn from it."""
