"""Files of raw text with labelled spans, as annotation tools export them."""
