"""How a detector is called: a file for each `type` of adapter, named after it, with a class `Caller`."""
