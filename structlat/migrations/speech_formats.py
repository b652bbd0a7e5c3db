"""What a recogniser's or an aligner's file of formats 1 to 6 lacks, or holds under another name."""

from structlat.io.models.model_file import Contents


def upgrade_speech(contents: Contents) -> None:
    """Change the contents in place."""
