"""Calling the user's function or command for one trial, on whichever machine this is."""
