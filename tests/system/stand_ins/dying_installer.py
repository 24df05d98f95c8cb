"""Runs a kit's installer and kills it before a step: dying_installer.py NUMBER KIT ACTION

A step is a change to the disk or the start of a program, from a line that has made none before, or exactly four.
The second case catches loops half way. With NUMBER 0 it runs to the end, and prints how many steps it took.
"""

import collections
import os
import signal
import sys
import traceback

fatal, kit, action = int(sys.argv[1]), sys.argv[2], sys.argv[3]
sys.path.insert(0, f"{kit}/installer.pyz")

from faintsight_deploy.installer import host, main  # noqa: E402

CHANGES = {"os.chmod", "os.chown", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.symlink", "subprocess.Popen"}
seen, steps = collections.Counter(), []


def watch(event, details):
    if event in CHANGES or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)):
        stack = traceback.walk_stack(sys._getframe())
        place = tuple(line for frame, line in stack if "faintsight" in frame.f_globals["__name__"])
        seen[place] += 1
        if seen[place] in (1, 5):
            steps.append(place)
            if len(steps) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)


# Hundreds of runs need not wait for the service, or for the disks of this whole machine.
host._SETTLE_SECONDS = 0
os.sync = lambda: None
sys.argv = [sys.argv[0], action, kit]
sys.addaudithook(watch)
main.main()
print(len(steps))
