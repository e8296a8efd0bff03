"""The four ways to play a stretch of steps, behind one interface."""
