"""Other tools, one to a folder."""
