"""One self-contained page on a model: its score, its errors, and how it was made."""
