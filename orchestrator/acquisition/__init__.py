"""What to maximise, and the searches that maximise it. They know a model only by its protocol."""
