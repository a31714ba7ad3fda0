"""Why a count is what it is."""
