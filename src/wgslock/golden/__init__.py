"""Stage 5: observations meet the committed records and become verdicts."""
