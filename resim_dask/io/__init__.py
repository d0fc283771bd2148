"""Users' files: tables, graphs and background knowledge."""
