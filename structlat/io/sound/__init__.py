"""Audio and video files, read as samples."""
