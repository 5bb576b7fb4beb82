"""A storage's URL without its password."""

import re
from typing import Any


def hide_password(url: Any) -> Any:
    if not isinstance(url, str):
        return url
    url = re.sub(r"(?s)(://[^:/]*:).*@", r"\1***@", url)
    return re.sub(r"(?i)(password=|passwd=|pwd=)[^&;]*", r"\1***", url)


class SecretURL(str):
    def __repr__(self) -> str:
        return repr(hide_password(str(self)))
