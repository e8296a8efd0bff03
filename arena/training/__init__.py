"""One agent in one world: teaching it, saving it, and finding that world again."""
