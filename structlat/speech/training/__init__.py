"""Training recognisers and aligners. A trained model imports none of this."""
