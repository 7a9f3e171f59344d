from tests.cli.conftest import run  # noqa: F401
from tests.reports.conftest import browser, make_folder  # noqa: F401
