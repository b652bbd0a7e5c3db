"""Reading typed text aloud, for aligners, recognisers and G2P alike."""
