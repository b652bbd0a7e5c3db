"""From a recording to normalised frames."""
