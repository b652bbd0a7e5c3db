"""Connectionist temporal classification (Graves et al., 2006).

An alignment gives each frame a label or the blank. Its label string is what is left once repeats
are merged and blanks are dropped.
"""
