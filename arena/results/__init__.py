"""What came of it: records, statistics and tables."""
