"""From a transcript as it was typed to words and phones."""
