"""Starts the real services' programs, and shows their logs when a wait fails."""

import signal
import subprocess
import tempfile
from pathlib import Path

import sandbox
from machine import eventually


def run(*command, **options):
    """The output of a command that must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


class Daemons:
    """Programs that work in one folder. Close it, or use it in a with statement."""

    def __init__(self):
        assert sandbox.is_inside()
        self.folder = Path(tempfile.mkdtemp(prefix=""))
        self.folder.chmod(0o755)
        self.running = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        for name in reversed(list(self.running)):
            self.stop(name)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def start(self, name, *command, **options):
        with open(self.folder / f"{name}.log", "a") as log:
            self.running[name] = subprocess.Popen(list(map(str, command)), cwd=self.folder, stdout=log, stderr=log,
                                                  **options)
        return self.running[name]

    def stop(self, name, how=signal.SIGKILL):
        """Only one whose state is used again needs an orderly end."""
        process = self.running.pop(name)
        process.send_signal(how)
        process.wait()

    def until(self, probe, what):
        """As eventually(), but a probe that fails is tried again, and the death of a program ends the wait."""
        failure = ""

        def attempt():
            nonlocal failure
            dead = [name for name, process in self.running.items() if process.poll() is not None]
            assert not dead, f"{dead} ended before {what}"
            try:
                return probe()
            except (AssertionError, OSError) as error:
                failure = str(error)
                return None

        try:
            return eventually(attempt, what, seconds=120)
        except AssertionError as error:
            logs = [f"--- {log.name}\n{log.read_text(errors='replace')[-2500:]}" for log in self.folder.glob("*.log")]
            raise AssertionError("\n".join([str(error), failure, *logs])) from None
