"""`python -m tests.snapshots [METHOD ...]` refreshes the snapshots whose versions allow it."""

import sys

from tests.snapshots.frozen import NAMES, refresh

for name in sys.argv[1:] or NAMES:
    if name not in NAMES:
        sys.exit(f"unknown method {name!r}; choose from {', '.join(NAMES)}")
    refresh(name)
    print(f"tests/snapshots/{name}.json is up to date")
