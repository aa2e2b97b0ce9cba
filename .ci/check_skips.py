"""Fails if ctest has skipped a test for want of something that .ci/run provides: JUNIT_FILE."""

import os
import sys
from xml.etree import ElementTree

# What a machine may lack, in the words of the tests that need it.
EXPECTED = [
    "there is no usable GPU",
    "this processor has no",
    "network namespaces cannot be made here",
    "the commit of release 1.0.0 is not in this checkout",
    "root cannot give up its rights here",
    *([] if "SIDELIGHT_DATA" in os.environ else ["SIDELIGHT_DATA"]),
]


def main(junit_file: str) -> None:
    unexpected = []
    for test in ElementTree.parse(junit_file).iter("testcase"):
        reason = " ".join(test.findtext("system-out", "").split())
        if test.get("status") != "run" and not any(words in reason for words in EXPECTED):
            unexpected.append(f"{test.get('name')}: {reason}")
    if unexpected:
        sys.exit("These tests were skipped, though CI should be able to run them:\n" + "\n".join(unexpected))


if __name__ == "__main__":
    main(sys.argv[1])
