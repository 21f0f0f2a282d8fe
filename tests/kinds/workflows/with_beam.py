import subprocess
import sys

import apache_beam as beam
from apache_beam.runners.portability.fn_api_runner import FnApiRunner


class Answer(beam.coders.Coder):
    """The step runs while the output is being written."""

    def encode(self, step):
        return subprocess.check_output(step, shell=True).strip()


with beam.Pipeline(runner=FnApiRunner()) as pipeline:
    write = beam.io.WriteToText("./result.txt", shard_name_template="", coder=Answer())
    pipeline | beam.Create([sys.argv[1]]) | write
