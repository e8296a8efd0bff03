"""What agents believe about rewards, apart from how they act on it."""
