"""Refiners, which move the boundaries that the Viterbi search found."""
