"""Programs that are timed in turns, each answering commands on its standard input."""

import os
import signal
import subprocess


class Runner:
    """A process on the first `threads` cores. It is stopped between its turns, because idle threads
    of most libraries spin for a while and would take the cores from the next one."""

    def __init__(self, command, threads, variables=None):
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:threads]))
        environment = {
            k: v for k, v in os.environ.items() if not k.startswith(("OPENBLAS_", "OMP_", "MKL_"))
        }
        self._process = subprocess.Popen(
            ["taskset", "-c", cores, *map(str, command)],
            env=environment | (variables or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, *commands):
        """The answer to the last command."""
        self._process.send_signal(signal.SIGCONT)
        for command in commands:
            print(command, file=self._process.stdin, flush=True)
            answer = self._process.stdout.readline().strip()
        self._process.send_signal(signal.SIGSTOP)
        return answer

    def close(self):
        self._process.send_signal(signal.SIGCONT)
        self._process.communicate()
