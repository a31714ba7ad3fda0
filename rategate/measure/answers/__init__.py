"""From what a detector wrote to its findings: a file for each `output`, named after it, with a function `read`."""
