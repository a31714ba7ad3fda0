"""Readers for rolls made elsewhere: tables, promptfoo results and Inspect logs."""
