"""All that exists only to open what an earlier release stored. A module here loads when it is needed."""
