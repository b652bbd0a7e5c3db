"""The formats in which one recording's transcript may be written."""
