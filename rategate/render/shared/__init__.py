"""The tables and phrases that several readers get alike."""
