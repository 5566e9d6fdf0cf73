"""The page in the browser that `widemargin demo` serves."""
