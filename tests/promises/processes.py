"""Commands in processes of their own, forked from a server that has the libraries loaded."""

import ctypes
import io
import multiprocessing
import os
import resource
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import psutil

from tests.conftest import Finished

_LOADED = ("cli.app", "training.runs", "inference.predict", "synthesis.generator", "synthesis.egobody")
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([f"egopose.{name}" for name in _LOADED])
_LONGEST = 300


def _child(folder, environment, limits, work, pipe):
    from egopose.cli.app import main

    os.chdir(folder), os.environ.update(environment)
    sys.stdout, sys.stderr, status = io.StringIO(), io.StringIO(), 0
    for limit in limits:
        limit()
    pipe.send("begun")
    try:
        work() if callable(work) else main([str(argument) for argument in work])
    except SystemExit as stop:
        status = stop.code or 0
    except BaseException:
        status = traceback.print_exc() or 1
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    pipe.send((status, sys.stdout.getvalue(), sys.stderr.getvalue()))


def run(work, folder=".", limits=(), kill=signal.SIGKILL, after=_LONGEST):
    """`work` is a command's arguments, or a function. Each of `limits` is called in the child first."""
    Path(folder).mkdir(exist_ok=True)
    ours, theirs = _CONTEXT.Pipe()
    process = _CONTEXT.Process(target=_child, args=(Path(folder).absolute(), dict(os.environ), limits, work, theirs))
    process.start(), theirs.close(), ours.recv()
    if not ours.poll(after):
        with suppress(ProcessLookupError):
            os.kill(process.pid, kill)
    try:
        assert ours.poll(_LONGEST)
        return Finished(*ours.recv())
    except EOFError:
        return Finished(-kill, "", "")
    finally:
        process.kill(), process.join()


def small_disk(kibibytes):
    """No file can grow past this, which to a writer is what a full disk is."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (1024 * kibibytes,) * 2)


def little_memory():
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**30,) * 2)


def no_privileges():
    """Root would write into a read-only folder."""
    header, none = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capset(header, none) == 0


def no_network():
    """Ends the process at the first look-up, or connection other than a local socket file, before it is made."""

    def watch(event, arguments):
        local = event == "socket.connect" and isinstance(arguments[1], str | bytes)
        if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto") and not local:
            os._exit(99)

    del os.environ["HF_HUB_OFFLINE"], os.environ["WANDB_MODE"]
    os.environ["NETRC"] = os.devnull
    os.environ.pop("WANDB_API_KEY", None)
    sys.addaudithook(watch)
