"""One module for each thing that a user does. `bandit_arena` offers them by name."""
