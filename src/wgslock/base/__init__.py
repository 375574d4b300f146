"""What every stage stands on: errors, the project's folders, files, freshness and findings."""
