"""A page that plays a recording with its transcript and its doubts, as one HTML file."""
