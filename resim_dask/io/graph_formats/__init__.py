"""One module for each format of graph file, from text to a graph and back."""
