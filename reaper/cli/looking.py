"""Surveys roots for someone who may be watching."""

import asyncio
import logging
import sys
from contextlib import nullcontext

from rich.console import Console

from reaper.config import Config
from reaper.inquiry.survey import survey
from reaper.logs import log
from reaper.results import Report


def run_survey(config: Config) -> Report:
    log.set_level(logging.ERROR)
    with Console(stderr=True).status("Scanning") if sys.stderr.isatty() else nullcontext():
        return asyncio.run(survey(config))
