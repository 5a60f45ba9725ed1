"""Each front end turns one kind of source into an expression, with the builder of `expression`."""
