"""`python -m bandit_arena` is the `bandit-arena` command."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())
