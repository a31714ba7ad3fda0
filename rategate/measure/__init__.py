"""Call the detectors and the judge, or take in rolls made elsewhere, and keep what was said."""
