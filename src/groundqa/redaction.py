"""Taking network addresses out of a message that someone other than the operator may read."""

import re

HIDDEN = "[address hidden]"

_ADDRESS = re.compile(
    r"""
    (?<![\w+.-]) [a-z][a-z0-9+.-]{0,30} :// [^\s"']* [^\s"'.,;:)]     # a URL, with any password
    | \b (?:ipv[46]|unix|dns) : [^\s"']* [^\s"'.,;:)]                 # as gRPC writes one
    | \[ [0-9a-f]{0,4} (?: : [0-9a-f]{0,4} ){2,7} \] (?: :\d+ )?
    | (?<![\w.]) \d{1,3} (?: \.\d{1,3} ){3} (?: :\d+ )? (?! \.?\w )
    | (?<![\w./-]) (?<!worker\ ) [a-z][\w.-]*                         # a host with its port,
      (?<!\.json) (?<!\.jsonl) (?<!\.txt) (?<!\.yaml) (?<!\.yml)   # but no file with its line
      :\d{2,5} \b
    """,
    re.IGNORECASE | re.VERBOSE,
)


def without_addresses(message: object) -> str:
    """Return the message with every URL, IP address and host with a port hidden."""
    return _ADDRESS.sub(HIDDEN, str(message))
