"""Linear models on the similarities to landmarks."""
