"""Private: how tokens become numbered attributes."""
