"""The HTTP status that a failed test received, told apart from the one that it expected."""

import re
from functools import lru_cache

_CODE = r"(?<![\d.,])(?:20[0-8]|30[1-8]|4[01]\d|42[1-9]|431|451|50[0-8]|511|52[0-6])(?![.,]?\d)"
_COMPARISONS = (
    # "expected 200 but got 404", "want 200, received 404"
    rf"(?i)(?P<wanted>{_CODE}).{{0,40}}\b(?:got|was|found|actual|received)[a-z_ ]{{0,13}}\W{{1,4}}(?P<got>{_CODE})",
    # "assert 404 == 200", "expected 404 to be one of [ 200, 201 ]"
    rf"(?P<got>{_CODE})(?: [!=]==? | in | to (?:deeply |strictly )?(?:equal|eql?|be|be one of) )\W{{0,2}}"
    rf"(?P<wanted>{_CODE})",
    # "got 404, want 200", "StatusCode = 404, expected 200"
    rf"(?i)(?P<got>{_CODE})\D{{0,30}}\b(?:want|wanted|expected)[a-z_ ]{{0,13}}\W{{1,4}}(?P<wanted>{_CODE})",
)
_ABOUT_HTTP = r"(?i)status|http|response|\bcode\b"
_MENTION = rf"(?i)\b(?:status|http|response|returned)[a-z_ /.]{{0,16}}\W{{1,4}}(?P<got>{_CODE})|\bunauthori[sz]ed\b"
_EXPECTATION = r"(?i)\b(?:expect(?:ed|ing|s)?|want(?:ed)?|should|must)\b(?:(?!\b(?:got|but|received)\b|error:)[^;.])*$"


@lru_cache(maxsize=1024)
def error_status_in(message: str) -> int | None:
    """None if the message names no status that was received, or that status is no error."""
    got = compared_status(message) or _mentioned(message)
    return got if got and got >= 400 else None


def compared_status(message: str) -> int | None:
    for pattern in _COMPARISONS if len(re.findall(_CODE, message)) > 1 else ():
        # Any two numbers may look like statuses, but few tests expect 200 of anything else.
        if (found := re.search(pattern, message)) and (found["wanted"] < "3" or re.search(_ABOUT_HTTP, message)):
            return int(found["got"])
    return None


def _mentioned(message: str) -> int | None:
    for found in re.finditer(_MENTION, message):
        if not re.search(_EXPECTATION, message[: found.start()]):
            return int(found["got"] or 401)
    return None
