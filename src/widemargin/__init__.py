"""Support vector machines and regularised linear models."""
