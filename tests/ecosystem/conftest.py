"""These tests use the real libraries downstream of us. `make test-ecosystem` runs them."""

import os

# The Hub client reads its address once, on import, so the tests in hub/ need a process of their own.
collect_ignore = ["hub"]
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
