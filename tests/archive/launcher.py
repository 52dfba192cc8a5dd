"""Runs the real command many times, each in a fork of this process so that the imports are paid once.

A line of input is a JSON list of commands to start together; a line of output has their exit codes and output.
A fault is injected through an audit hook, at the nth time that the command is about to change its folder.
"""

import errno
import itertools
import json
import os
import resource
import signal
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path

from testledger.cli import main

WARMED = (
    *("arro3.io", "filelock", "obstore.store", "pydantic.type_adapter", "concurrent.futures.thread"),
    *("testledger.readers.native", "testledger.history.load", "testledger.archive.bucket"),
)
COMMANDS = ("add", "maintenance")


def inject(fault, step, root):
    steps = itertools.count(1)

    def hook(event, arguments):
        if event not in ("open", "os.rename", "os.remove") or not isinstance(arguments[0], str | Path):
            return
        path = Path(arguments[0]).absolute()
        if not path.is_relative_to(root) or (fault == "kill" and ".cache" in path.parts):
            return
        if fault == "kill" and event != "open" and path.exists() and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "full" and event == "open" and arguments[2] & os.O_CREAT and next(steps) >= step:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))

    sys.addaudithook(hook)


def become(command, output):
    os.chdir(command["cwd"])
    os.environ.update(command["env"])
    os.dup2(output.fileno(), 1)
    os.dup2(output.fileno(), 2)
    if command["fault"] == "short":  # The system itself refuses, in the middle of a file.
        sys.dont_write_bytecode = True  # Python would keep a cut-off .pyc, and fail on it from then on.
        resource.setrlimit(resource.RLIMIT_FSIZE, (command["step"], command["step"]))
    elif command["fault"]:
        inject(command["fault"], command["step"], Path.cwd())
    sys.argv = ["testledger", *command["args"]]
    try:
        main()
    except SystemExit as stop:
        return stop.code or 0
    except BaseException:
        traceback.print_exc()
    return 70


def start(command):
    output = tempfile.TemporaryFile()  # noqa: SIM115
    if (child := os.fork()) == 0:
        code = become(command, output)
        sys.stdout.flush()
        os._exit(code)
    return child, output


def finish(child, output):
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with output:
        output.seek(0)
        return code, output.read().decode()


if __name__ == "__main__":
    for module in (*WARMED, *(f"testledger.cli.{name}" for name in COMMANDS)):
        import_module(module)
    for line in sys.stdin:
        started = [start(command) for command in json.loads(line)]
        print(json.dumps([finish(*each) for each in started]), flush=True)
