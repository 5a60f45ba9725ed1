"""What a command is to work on, read from its options, a manifest, a log and the files that they name."""
