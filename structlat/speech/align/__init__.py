"""Forced alignment: searching a transcript, adapting to speakers, and making tiers."""
