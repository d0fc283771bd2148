"""Questions to a stack of boolean graphs, draw × tail × head, answered from its few edges."""

import numpy as np


def edges_of(stack: np.ndarray) -> tuple[np.ndarray, ...]:
    """`np.nonzero`, which is many times slower on more than one axis."""
    return np.unravel_index(np.flatnonzero(stack), stack.shape)


def edge_counts(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Variable × variable, twice: how many graphs have i → j, and how many join i and j."""
    draw, tail, head = edges_of(stack)
    cells, shape = tail * stack.shape[1] + head, stack.shape[1:]
    forward, both = (
        np.bincount(own, minlength=shape[0] ** 2).reshape(shape)
        for own in (cells, cells[stack[draw, head, tail]])
    )
    return forward, forward + forward.T - both
