"""structlat's own model files, and n-gram language models."""
