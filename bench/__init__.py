"""Timings and simulations, on made-up data in temporary folders. Run with `invoke bench`."""
