"""Serve the explorer on this machine, and keep its pages up with a run."""

import os
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import panel as pn
import xarray as xr
from bokeh.models import CustomJS

from resim_dask.errors import InputError
from resim_dask.report.explorer import Explorer

# A cube, and the reason of each of its failed cells.
Reading = tuple[xr.Dataset, Sequence[str]]
_POLL_SECONDS = 3
_DISCONNECTED = """
if (!document.getElementById("disconnected")) {
  const cover = document.createElement("div");
  cover.id = "disconnected";
  cover.setAttribute("role", "alert");
  cover.style.cssText = "position: fixed; inset: 0; z-index: 9999; padding: 20vh 2rem; " +
    "background: #fffd; font: 1.3rem system-ui, sans-serif; text-align: center";
  cover.textContent = "Disconnected. Start `resim explore` again, and reload this page.";
  document.body.append(cover);
}
"""


class _Latest:
    """One reading for all pages, which takes at most a tenth of the server's time."""

    def __init__(self, read: Callable[[], Reading]) -> None:
        self._read, self._due, self._reading = read, time.monotonic() + 1, read()

    def get(self) -> Reading:
        if (started := time.monotonic()) > self._due:
            # The store may be out of reach for a moment, or emptied by --redo.
            with suppress(InputError):
                self._reading = self._read()
            self._due = started + max(1, 10 * (time.monotonic() - started))
        return self._reading


def serve(read: Callable[[], Reading], port: int, announce: Callable[[str], None]) -> None:
    """Serve on loopback until interrupted, and announce the address. Port 0 is any free one."""
    latest = _Latest(read)
    try:
        # The port must be known first: only pages from it may open a session.
        with socket.create_server(("127.0.0.1", port)) as probe:
            port = probe.getsockname()[1]
        server = pn.serve(
            lambda: _session(latest),
            address="127.0.0.1",
            port=port,
            websocket_origin=[f"127.0.0.1:{port}", f"localhost:{port}"],
            title="resim explore",
            show=False,
            start=False,
            verbose=False,
        )
    except OSError as error:
        raise InputError(
            f"cannot use port {port}: {os.strerror(error.errno or 0)}; choose another"
        ) from None
    announce(f"http://127.0.0.1:{port}/")
    server.run_until_shutdown()


def _session(latest: _Latest) -> Explorer:
    document, location = pn.state.curdoc, pn.state.location
    assert document and location
    (choice, *_) = pn.state.session_args.get("choice", [b""])
    explorer = Explorer(*latest.get(), choice=choice.decode(errors="replace"))
    explorer.param.watch(lambda event: location.update_query(choice=event.new), "choice")

    def follow() -> None:
        cube, reasons = latest.get()
        if _state(cube) != _state(explorer.cube):
            explorer.update(cube, reasons)

    pn.state.add_periodic_callback(follow, 1000 * _POLL_SECONDS)
    document.js_on_event("connection_lost", CustomJS(code=_DISCONNECTED))
    return explorer


def _state(cube: xr.Dataset) -> list[object]:
    cells = [cube[name].values.tobytes() for name in ("status", "iterations_done")]
    return [cube.attrs, *cells]
