"""What a stored study shows: progress, importance, figures and the report. It only reads."""
