"""Private: the tagger's training. Loading, predicting and saving import none of it."""
