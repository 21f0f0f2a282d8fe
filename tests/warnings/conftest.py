from tests.warnings.warning_helpers import hook, mail  # noqa: F401
