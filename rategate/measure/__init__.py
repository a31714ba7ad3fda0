"""`roll`: call the detectors, and keep what they said."""
