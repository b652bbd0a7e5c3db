"""Files of references and hypotheses, matched for scoring."""
