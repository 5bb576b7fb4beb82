"""ARFF as Weka reads it. liac-arff does the reading, once what it refuses is rewritten."""

import io
import re

import arff
import numpy as np
import pandas as pd

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_COMMENT = re.compile(rf"({_QUOTED})|%.*")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
_WEIGHT = re.compile(r"(?<=[^\s,])[\s,]+\{\s*([-+.\deE]+)\s*\}$")
_CELL = re.compile(rf"{_QUOTED}|[^\s,]+")
_JAVA_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*")
_JAVA_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "H": "%H",
    "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f", "Z": "%z", "X": "%z", "E": "%a",
}  # fmt: skip


def read(text: str) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The table, and its rows' weights if it has any."""
    lines: list[str] = []
    weights, dates, in_data = [], {}, False
    for line in io.StringIO(text, newline=None):
        line = (_COMMENT.sub(r"\1", line) if "%" in line else line).strip()
        if in_data and line:
            weight = _WEIGHT.search(line) if line.endswith("}") else None
            weights.append(float(weight[1]) if weight else 1.0)
            line = line[: weight.start()] if weight else line
            if not line.startswith("{") and ("\t" in line or "," not in line):
                line = ",".join(_CELL.findall(line))
        elif found := _ATTRIBUTE.match(line):
            name, kind = found.groups()
            if re.match(r"(?i)(numeric|real|integer)\b", kind):  # with any range; all are numbers
                kind = "numeric"
            elif re.match(r"(?i)date\b", kind):
                place = sum(own.startswith("@attribute") for own in lines)
                dates[place], kind = kind[4:].strip(), "string"
            line = f"@attribute {name} {kind}"
        elif not in_data:
            line, in_data = line.replace("\t", " "), line.lower().startswith("@data")
        lines.append(line)  # an empty one too, so that an error names the right line
    parsed = arff.loads("\n".join(lines))
    frame = pd.DataFrame(parsed["data"], columns=[name for name, _ in parsed["attributes"]])
    for place, (name, kind) in enumerate(parsed["attributes"]):
        if place in dates:
            frame[name] = pd.to_datetime(frame[name], format=_format(dates[place]), utc=True)
        else:
            frame[name] = frame[name].astype(float if kind == "NUMERIC" else "category")
    return frame, np.array(weights) if set(weights) - {1.0} else None


def _format(java: str) -> str:
    """From a pattern of Java's SimpleDateFormat."""

    def field(found: re.Match[str]) -> str:
        if found[2] is None:
            return found[1]
        if code := _JAVA_FIELDS.get(found[0]) or _JAVA_FIELDS.get(found[2]):
            return code
        raise ValueError(f"its date format {java} has a field, {found[0]}, that is not supported.")

    bare = java[1:-1] if re.fullmatch(_QUOTED, java) else java
    return _JAVA_FIELD.sub(field, bare.replace("\\'", "'")) or "ISO8601"
