"""The study's SQLite file, its migrations, and the ways in and out of it."""
