"""Our speed beside that of peers, as ratios measured within one run."""
