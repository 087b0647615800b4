"""The options that `govsite evals` and `govsite cases add` share."""

from pathlib import Path

from django.core.management.base import CommandParser

from evals.results import FAMILIES


def add_policy_options(parser: CommandParser) -> None:
    policy = parser.add_mutually_exclusive_group()
    policy.add_argument("--policy", type=Path, metavar="FILE", help="judge this file, not the policy in force")
    policy.add_argument("--examples", action="store_true", help="judge the examples' policy")
    parser.add_argument(
        "--only",
        type=lambda kinds: [kind.strip() for kind in kinds.split(",")],
        action="extend",
        default=[],
        metavar="KINDS",
        help=f"run only these mutants of the policy, with commas between: {', '.join(FAMILIES)}",
    )
