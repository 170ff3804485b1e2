"""Reading and validating specs, with errors that name the file, line and key."""
