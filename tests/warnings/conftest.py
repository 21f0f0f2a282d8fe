from tests.warnings.warning_helpers import hook, mail, small_disk  # noqa: F401
