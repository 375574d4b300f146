"""What wgslock knows of WGSL itself: declarations, layout, guards and mutants."""
