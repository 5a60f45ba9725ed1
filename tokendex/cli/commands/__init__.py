"""A module for each command. It imports what is slow to load only when it runs."""
