"""Files of tagged tokens, and the lists and costs that a tagger may be given."""
