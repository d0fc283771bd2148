"""What earlier rows foretell of a row, in a series or in its group: its memory. The rest of the row
is its news. Columns are centred."""

import numpy as np

# A row of a series is foretold by the means of so many rows before it; the long ones are for
# batches.
_WINDOWS = np.array([1, 2, 4, 16, 64])
# So many rows show how a series remembers.
_HEAD = 5_000
# In standard errors: for a column to count as dependent, and for one alone to show that the table's
# rows are (beyond the highest that chance gives among so many columns).
_SHOWS, _SURE = 2.5, 1.5
# Chance correlations whose variance is inflated by less than this do no harm.
_HARMLESS = 1.2


class Series:
    note = (
        "The rows look like a time series, or like batches, which makes unrelated columns look "
        "related. The selection rests on what is new in each row."
    )

    def dependent(self, values: np.ndarray) -> np.ndarray:
        """Which columns resemble their past. None, unless some surely do."""
        head = values[:_HEAD] / (values[:_HEAD].std(axis=0) + 1e-300)
        head = head.clip(-3, 3)
        head -= head.mean(axis=0)
        past = _past(head)
        errors = np.sqrt(np.einsum("wij,wij->wj", past, past) * head.var(axis=0)) + 1e-300
        sureness = np.abs(np.einsum("wij,ij->wj", past, head) / errors).max(axis=0)
        shows = sureness > _SHOWS
        sure = sureness.max() > _SURE + np.sqrt(2 * np.log(len(shows) * len(past)))
        return np.asarray(shows & (sure or shows.mean() > 0.3))

    def learn(self, values: np.ndarray) -> np.ndarray:
        """Window × column."""
        head = values[:_HEAD] / (values[:_HEAD].std(axis=0) + 1e-300)
        past = _past(head)
        gram = np.einsum("wij,vij->jwv", past, past) + 1e-6 * np.eye(len(past))
        return np.linalg.solve(gram, np.einsum("wij,ij->jw", past, head)[..., None])[..., 0].T

    def inflation(self, values: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Bartlett's factor on the variance of each column's chance correlation with the target."""
        both = np.column_stack([values[:_HEAD], target[:_HEAD]])
        power = np.abs(np.fft.rfft(both - both.mean(axis=0), 2 * len(both), axis=0)) ** 2
        lagged = np.fft.irfft(power, axis=0)[: len(both) // 5]
        lagged /= lagged[0] + 1e-300
        return np.asarray(1 + 2 * np.maximum(lagged[1:, -1] @ lagged[1:, :-1], 0))

    def swell(self, values: np.ndarray) -> np.ndarray:
        """The most that memory multiplies the variance of a mean of adjacent rows, by column."""
        head = values[:_HEAD]
        spreads = [each * _mean_before(head, each)[each:].var(axis=0) for each in _windows(head)]
        return np.asarray(np.maximum(np.max(spreads, axis=0) / (head.var(axis=0) + 1e-300), 1))

    def news(self, values: np.ndarray, weights: np.ndarray, even: bool) -> np.ndarray:
        news = values.copy()
        for window, weight in zip(_WINDOWS, weights, strict=False):
            news -= weight * _mean_before(values, window)
        # The first row has no past, and would stand out.
        news[0] = news[1:].mean(axis=0)
        return news


class Groups:
    """Rows of one group share a random intercept."""

    note = "Rows of one group resemble each other. The selection allows for that."

    def __init__(self, groups: np.ndarray) -> None:
        self.order = np.argsort(groups, kind="stable")
        _, self.starts, self.sizes = np.unique(
            groups[self.order], return_index=True, return_counts=True
        )
        self.companions = self.sizes @ self.sizes / len(groups) - 1

    def dependent(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(1 + self.companions * self.learn(values) > _HARMLESS)

    def inflation(self, values: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Kish's factor on the variance of each column's chance correlation with the target."""
        return np.asarray(1 + self.companions * self.learn(values) * self.learn(target[:, None]))

    def learn(self, values: np.ndarray) -> np.ndarray:
        """Each column's intraclass correlation."""
        size, count = len(values), len(self.sizes)
        if count in (1, size):
            return np.zeros(values.shape[1])
        explained = (1 / self.sizes) @ np.add.reduceat(values[self.order], self.starts) ** 2
        within = ((values**2).sum(axis=0) - explained) / (size - count)
        typical = (size - self.sizes @ self.sizes / size) / (count - 1)
        between = (explained / (count - 1) - within) / typical
        return np.asarray(np.clip(between / (between + within + 1e-300), 0, 1 - 1e-6))

    def news(self, values: np.ndarray, shared: np.ndarray, even: bool) -> np.ndarray:
        """If `even`, every row's news has the same variance."""
        ordered, first = values[self.order], np.repeat(self.starts, self.sizes)
        sums, earlier = ordered.cumsum(axis=0) - ordered, (np.arange(len(first)) - first)[:, None]
        weight = shared / (1 + (earlier - 1) * shared)
        ordered -= weight * (sums - sums[first])
        if even:
            ordered /= np.sqrt(1 - earlier * weight * shared)
        return np.asarray(ordered[self.order.argsort()])


def _past(values: np.ndarray) -> np.ndarray:
    """Window × row × column."""
    return np.array([_mean_before(values, each) for each in _windows(values)])


def _windows(values: np.ndarray) -> np.ndarray:
    return np.asarray(_WINDOWS[len(values) >= 8 * _WINDOWS])


def _mean_before(values: np.ndarray, window: int) -> np.ndarray:
    sums = values.cumsum(axis=0) - values
    sums[window:] -= sums[:-window].copy()
    return np.asarray(sums / np.arange(len(values)).clip(1, window)[:, None])
