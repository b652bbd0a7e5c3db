"""The acoustic model, which scores each frame for each state of an HMM."""
