"""`import`: rolls made elsewhere."""
