"""Stage 4: runs execute in workers and become observations."""
