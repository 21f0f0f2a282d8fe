import os
import subprocess
import sys

from toil.common import Toil
from toil.job import Job


def answer(step):
    return subprocess.check_output(step, shell=True)


if __name__ == "__main__":
    os.makedirs("scratch", exist_ok=True)
    flags = ["--workDir", "scratch", "--coordinationDir", os.environ["TMPDIR"]]
    flags += ["--retryCount", "0", "--clean", "never", "--disableCaching"]
    flags += ["--realTimeLogging", "false"]  # it would listen on every address
    options = Job.Runner.getDefaultArgumentParser().parse_args(["file:store", *flags])
    with Toil(options) as toil, open("result.txt", "wb") as file:
        file.write(toil.start(Job.wrapFn(answer, sys.argv[1], memory="50M", disk="1M", cores=0.1)))
