"""From a scene's manifest to the checkout that a detector sees."""
