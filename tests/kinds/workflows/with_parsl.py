import sys

import parsl


@parsl.python_app
def answer(step):
    import subprocess

    return subprocess.check_output(step, shell=True)


config = parsl.Config(executors=[parsl.ThreadPoolExecutor()], usage_tracking=0)
with parsl.load(config), open("result.txt", "wb") as file:
    file.write(answer(sys.argv[1]).result())
