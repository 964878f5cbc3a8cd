"""Figures and the HTML page, made from a stored study."""
