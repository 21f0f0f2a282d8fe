import json
import sys

import lithops


def answer(step, storage):
    import subprocess

    storage.put_cloudobject(b"an intermediate")
    return subprocess.check_output(step, shell=True)


if __name__ == "__main__":
    general = {"backend": "localhost", "storage": "minio", "telemetry": False}
    config = {"lithops": general, "minio": json.loads(sys.argv[2])}
    config["localhost"] = {"runtime": sys.executable, "worker_processes": 1}
    with lithops.FunctionExecutor(config=config) as executor, open("result.txt", "wb") as file:
        executor.map(answer, [sys.argv[1]])
        file.write(executor.get_result()[0])
