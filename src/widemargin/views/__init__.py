"""What the plots, the report and the playground have in common, and the report itself."""
