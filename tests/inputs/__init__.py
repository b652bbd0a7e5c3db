"""Inputs as people have them. These tests use the public names and the command line alone."""
