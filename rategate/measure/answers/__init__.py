"""From what a detector wrote to its findings."""
