"""What training takes and gives. A trained model needs these, and nothing of `learn/`."""
