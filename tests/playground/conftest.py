from tests.reports.conftest import make_folder  # noqa: F401
