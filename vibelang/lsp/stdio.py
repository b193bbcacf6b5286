"""The life of the server's process: standard input and output, and when to end."""

import logging
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread

import psutil
from lsprotocol import types
from pygls.io_ import StdoutWriter, run

from vibelang.lsp.server import Refused, build_server

_SWITCH_SECONDS = 0.0002
_WATCH_SECONDS = 1.0


def serve(find_root: Callable[[str], str]) -> int:
    """Takes over the process. `find_root` gives the root of the project that a folder is in."""
    protocol_output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever else is printed goes to the editor's log
    # A request that comes while files are counted would wait 5 ms, each time that it needs the interpreter.
    sys.setswitchinterval(_SWITCH_SECONDS)
    log = logging.StreamHandler()
    log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], Refused)))
    logging.basicConfig(level=logging.ERROR, handlers=[log])

    server = build_server(find_root)
    server.feature(types.INITIALIZE)(lambda params: _end_with(params.process_id))
    server.protocol.set_writer(StdoutWriter(protocol_output))
    try:
        # Not `start_io`: it reads in a thread, which a signal leaves waiting, and it drops the exit status.
        run(Event(), sys.stdin.buffer, server.protocol, error_handler=server.report_server_error)
    except SystemExit as asked:
        return 1 if asked.code else 0
    return 0


def _end_with(process_id: int | None) -> None:
    """The input need not close when the editor dies: another of its children may hold the pipe."""

    def watch(editor: psutil.Process) -> None:
        with suppress(psutil.NoSuchProcess):
            while editor.is_running() and editor.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_WATCH_SECONDS)
        os._exit(1)

    # From inside a container the editor cannot be seen, and is not dead.
    with suppress(psutil.Error):
        if process_id and process_id > 0:
            Thread(target=watch, args=[psutil.Process(process_id)], daemon=True).start()
