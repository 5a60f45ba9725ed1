"""`@cache`, which keeps what a user's own function returns."""
