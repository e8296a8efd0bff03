"""The same as `bandit-arena train`. Install the package first: pip install ".[sb3]"."""

import sys

from bandit_arena.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
