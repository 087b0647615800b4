"""The scripts of sed, awk and jq that only print. Others can write files, run commands or read the environment."""

import re


def _until(delimiter: str) -> str:
    # Versions of sed differ on whether a delimiter inside brackets counts, so none may stand there.
    brackets = rf"\[\^?+\]?+(?:\[:[a-z]+:\]|\\[^\]\[\n]|[^\]\[\\\n{delimiter}])*+\]"
    return rf"(?:{brackets}|\\[^\n]|[^\[\\\n{delimiter}])*+[{delimiter}]"


_ADDRESS = rf"(?:\d++|\$|/{_until('/')})"
_SUBSTITUTE = "|".join(rf"s[{mark}]{_until(mark)}(?:\\[^\n]|[^\\\n{mark}])*+[{mark}][gpI\d]*+" for mark in "/|#")
_SED_COMMAND = rf" *+(?:{_ADDRESS}(?:,(?:{_ADDRESS}|\+\d++))?)? *+!?(?:[pdq=]|{_SUBSTITUTE}) *+"
_AWK_TEST = r"(?:NR|NF|\$\d++) *+(?:[<>]=?|[=!]=) *+\d++"
_AWK_VALUE = r'(?:\$?(?:\d++|NF|NR)|"[\w :=-]*+")'

ONLY_PRINT = {
    "sed": re.compile(rf"{_SED_COMMAND}(?:;{_SED_COMMAND})*+;?", re.ASCII),
    "awk": re.compile(
        rf"(?:{_AWK_TEST}(?: *+&& *+{_AWK_TEST})*+|/[\w .:^$-]++/)? *+(?:\{{ *+print(?:[ ,]*+{_AWK_VALUE})*+ *+\}})?",
        re.ASCII,
    ),
}

JQ_REACHES_OUT = re.compile(r"\b(?:env|ENV|import|include|modulemeta|get_search_list)\b")
