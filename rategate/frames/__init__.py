"""A judged domain as typed pandas DataFrames. What is pending or invalid has a missing rate, never 0."""
