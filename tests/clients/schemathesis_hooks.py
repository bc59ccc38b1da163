"""Keeps generated requests from asking the server to take its time."""

import schemathesis


@schemathesis.hook
def before_call(_context: schemathesis.HookContext, case: schemathesis.Case, _kwargs: dict[str, object]) -> None:
    for fields in (case.query, case.body):
        if isinstance(fields, dict) and "wait" in fields and str(fields["wait"]).endswith("s"):
            fields["wait"] = "0.01s"
        if isinstance(fields, dict) and fields.get("maxPerSecond") in range(1, 100):
            fields["maxPerSecond"] = 100
