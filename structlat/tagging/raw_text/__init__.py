"""Private: between raw text with character spans and tokens with tags."""
