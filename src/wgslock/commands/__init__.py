"""The commands, which wire the stages together."""
