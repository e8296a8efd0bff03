"""Where finished runs are kept, and under which keys."""
