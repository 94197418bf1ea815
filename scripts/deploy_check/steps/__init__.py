"""The checks, in the order they run.

A step's docstring is its heading in the report. Later steps build on the policy that an earlier one
applies, and each uses an entity of its own.
"""

from . import callers, grants, limits, manual, operating, parameters

STEPS = [
    limits.default_limit,
    limits.admits_then_refuses,
    limits.counts_usage,
    limits.counts_refusals,
    limits.sends_an_alert,
    limits.publishes_charted_metrics,
    grants.refuses_unsigned_calls,
    grants.grants_one_namespace,
    grants.operates_with_the_command,
    grants.settles_a_lease,
    grants.reads_only,
    grants.enforces_roles,
    callers.serves_the_packages,
    callers.serves_curl,
    callers.serves_from_a_process,
    operating.moves_and_erases,
    operating.opens_the_console,
    parameters.notifies_a_topic,
    parameters.opens_end_user_route,
    grants.keeps_to_key_prefixes,
    manual.follows_the_manual,
    manual.lints_the_alerts_template,
]
