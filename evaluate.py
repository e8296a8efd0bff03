"""`bandit-arena evaluate`, on this clone's code. For its libraries: pip install ".[sb3]"."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parent / "checkout"))
    from bandit_arena.cli import main

    sys.exit(main(["evaluate", *sys.argv[1:]]))
