"""One renderer for each format, and all escaping."""
