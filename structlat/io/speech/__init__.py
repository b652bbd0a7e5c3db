"""Folders of recordings with their transcripts, and the alignments that are written for them."""
