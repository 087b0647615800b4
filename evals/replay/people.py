"""People's names and groups as they were at each point of the log."""

from evals.replay.records import Record
from gateway.audit.policy_versions import read_snapshot, read_version
from gateway.policy.values import JsonObject


class PastPeople:
    def __init__(self) -> None:
        # The latest policy entry that may have changed a group, and its version once a call has needed that.
        self._entry: Record | None = None
        self._held: JsonObject | None = None

    def note(self, policy_entry: Record) -> None:
        changed = policy_entry["changed"]
        if policy_entry["more_changed"] or not changed or any(item.startswith("groups.") for item in changed):
            self._entry, self._held = policy_entry, None

    def behind(self, call: Record) -> tuple[str, list[str]]:
        """An entry can have the name that its run began with. A renaming shows in the key."""
        if not (call["person"] and self._entry):
            return call["person"], []
        if self._held is None:
            self._held = read_snapshot(read_version(self._entry["policy"], self._entry["policy_digest"]))
        name = self._held["keys"].get(call["key"], {}).get("person") or call["person"]
        return name, sorted(group for group, members in self._held.get("groups", {}).items() if name in members)
