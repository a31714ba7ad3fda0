"""Two measurements compared: did it get worse?"""
