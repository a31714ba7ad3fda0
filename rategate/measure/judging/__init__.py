"""The judge: ask it what is unjudged, and keep what it said."""
