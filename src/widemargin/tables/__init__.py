"""Users' files, from text to columns to features."""
