"""Built-in problems. Each function returns a `Task`, and is named by a file in conf/task."""
