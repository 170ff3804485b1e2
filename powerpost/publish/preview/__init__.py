"""The live preview: a server in the background, and builds in the foreground as files are saved."""

import sys
import threading
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NoReturn
lazy import webbrowser

from powerpost.publish.preview.rebuild import Rebuilder, warm_up_renderer
from powerpost.publish.preview.server import PreviewServer


def serve_preview(
    sources: Sequence[Path], output_directory: Path, *, port: int | None, open_browser: bool
) -> NoReturn:
    """Serve until interrupted. Without `sources`, watch the default directories, even before they exist."""
    server = PreviewServer(output_directory, port)
    rebuilder = Rebuilder(sources, output_directory, server.broadcast_state)
    with server, closing(rebuilder.watcher):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(server.url, flush=True)
        if open_browser:
            threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
        warm_up_renderer()
        rebuilder.rebuild_changed()
        print("watching for changes; press Ctrl-C to stop", file=sys.stderr)
        while True:
            rebuilder.watcher.wait_for_event()
            rebuilder.rebuild_changed()
