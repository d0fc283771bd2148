"""Graphs, background knowledge and the accuracy of one graph against another."""
