"""JSON in a trial's system attributes, in pieces that fit any database's column."""

import json
from typing import Any

KEY = "nd_automl:packed:"
PIECE = 20_000  # characters. Escaped again, they are within MySQL's 65,535 bytes


def attributes_of(trial: Any) -> dict[str, Any]:
    """All of a stored trial's attributes: its `user_attrs`, and those too large to be there."""
    return trial.user_attrs | packed_in(trial).get("attrs", {})


def pieces(content: dict[str, Any]) -> dict[str, str]:
    text = json.dumps(content, separators=(",", ":"))
    return {f"{KEY}{i // PIECE}": text[i : i + PIECE] for i in range(0, len(text), PIECE)}


def packed_in(trial: Any) -> dict[str, Any]:
    own = getattr(trial, "system_attrs", {})
    count = sum(key.startswith(KEY) for key in own)
    try:
        text = "".join(own[f"{KEY}{i}"] for i in range(count)) or "{}"
        return json.JSONDecoder().raw_decode(text)[0]  # a longer text may have left its last pieces
    except (KeyError, ValueError):
        if trial.state.is_finished():
            raise
        return {}  # a kill came between two pieces
