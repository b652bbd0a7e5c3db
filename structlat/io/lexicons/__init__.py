"""Pronunciation lexicons."""
