"""The commands that write what people would otherwise type."""
