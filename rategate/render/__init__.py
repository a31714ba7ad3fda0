"""A folder for each reader. Nothing here judges anything. The loose files but `escape` serve old notebooks."""
