"""git, a commit's files, checkouts, and the one way to write to a domain."""
