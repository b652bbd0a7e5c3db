"""Inputs as people have them, given mostly through the public names and the command line."""
