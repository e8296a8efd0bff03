"""Playing: one decision, one run, a chunk of runs, and many chunks on many cores."""
