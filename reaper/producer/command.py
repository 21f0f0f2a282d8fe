"""Runs a program as a child that behaves as if it had been started directly."""

import os
import shutil
import signal
import time
from collections.abc import Mapping

from reaper.errors import ConfigError

_PASSED_ON = (
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGXCPU),
)
_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_SI_KERNEL = 0x80
_CAN_WAIT = hasattr(signal, "sigtimedwait")  # macOS cannot


def find_program(name: str) -> str:
    if program := shutil.which(name):
        return program
    if os.path.isfile(name):
        raise ConfigError(f'cannot run "{name}". Make it executable, and give a path, as ./job.sh')
    raise ConfigError(f'the command "{name}" was not found. Check its name and PATH')


def run_program(program: str, arguments: list[str], variables: Mapping[str, str]) -> int:
    """The child's exit status, or minus the signal that killed it.

    The handlers stay, so that a second signal cannot end this process before the run's end is
    recorded.
    """
    pending: list[int] = []
    # A signal that is ignored, as under nohup, stays so for the child too.
    watched: set[int] = {n for n in _PASSED_ON if signal.getsignal(n) != signal.SIG_IGN}
    for number in watched:
        signal.signal(number, lambda number, _: pending.append(number))
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # ignored, it would discard the exit status
    # Where signals can be waited for, which tells their sender, the handlers are only a fallback.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, watched if _CAN_WAIT else ())
    try:
        # Unlike `subprocess`, this hands on every inherited descriptor, which MPI relies on.
        child = os.posix_spawn(
            program,
            arguments,
            {**os.environ, **variables},
            setsigmask=mask,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these
        )
    except OSError as error:
        raise ConfigError(f'cannot run "{program}": {error.strerror}. Check its #! line') from None
    else:
        while not (ended := os.waitpid(child, os.WNOHANG))[0]:
            while pending:
                os.kill(child, pending.pop(0))
            pending += _wait_for_signal(watched)
        return os.waitstatus_to_exitcode(ended[1])
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _wait_for_signal(watched: set[int]) -> list[int]:
    """Waits briefly. Leaves out Ctrl-C, which the terminal sends to the child as well."""
    # A poll, since a timed wait is not reliable across a stop of the process, as by Ctrl-Z.
    time.sleep(0.05)
    if not _CAN_WAIT or (got := signal.sigtimedwait(watched, 0)) is None:
        return []
    return [] if got.si_signo in _FROM_KEYBOARD and got.si_code == _SI_KERNEL else [got.si_signo]
