"""Files of models, ours and other programs'."""
