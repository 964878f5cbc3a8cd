"""What to maximise, and the searches that maximise it."""
