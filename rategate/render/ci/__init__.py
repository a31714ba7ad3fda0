"""What a CI system shows: JUnit, GitHub's annotations, and Markdown."""
