"""What is played: named tasks, suites, and how a name becomes a task."""
