"""From tasks and entrants to results: for a leaderboard, a sweep or a tuning."""
