"""What an alignment is exported as: subtitles, JSON, clips, a picture and a page to listen to."""
