"""What only the commands need: checking, moving, explaining and warming entries."""
