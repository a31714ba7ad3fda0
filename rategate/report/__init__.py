"""The verification record: the notebook, executed into one HTML page."""
