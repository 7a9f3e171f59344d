"""The version of the saved format, and how the settings that earlier releases stored are read."""

from typing import Any

# In tokenizer_config.json.
FORMAT_KEY, FORMAT = "hf_ext_format", 2
# Under the key `missing_bytes`, releases up to 0.2.0 stored "warn" by default, so there it is nobody's
# choice.
MISSING_BYTES_KEY = "missing_bytes_policy"


def format_of(config: dict[str, Any], where: object) -> int | None:
    """None if hf-ext did not save it. Version 1 had no number, and alone had `missing_bytes`."""
    version = config.get(FORMAT_KEY, 1 if "missing_bytes" in config else None)
    if version not in (None, *range(1, FORMAT + 1)):
        raise ValueError(
            f"{where}: it has format {version!r}, and this hf-ext reads up to {FORMAT}; upgrade hf-ext"
        )
    return version


def current_settings(saved: dict[str, Any]) -> dict[str, Any]:
    """Saved settings as the constructor's arguments."""
    settings = {key: value for key, value in saved.items() if key not in (FORMAT_KEY, MISSING_BYTES_KEY)}
    if settings.get("missing_bytes") == "warn":
        del settings["missing_bytes"]
    return settings | ({"missing_bytes": saved[MISSING_BYTES_KEY]} if MISSING_BYTES_KEY in saved else {})


def current_state(pickled: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a pickled tokenizer."""
    if "missing_bytes" not in pickled:
        return pickled
    state = dict(pickled)
    policy = state.pop("missing_bytes")
    settings = {key: value for key, value in state["init_kwargs"].items() if key != "missing_bytes"}
    return state | {"init_kwargs": settings | ({} if policy == "warn" else {MISSING_BYTES_KEY: policy})}
