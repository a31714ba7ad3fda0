"""The user's repository beyond its working tree: git, a commit's files, and the writers' lock."""
