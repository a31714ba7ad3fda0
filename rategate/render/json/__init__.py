"""The JSON forms. Programs rest on these keys: add to them, but never rename or remove one."""
