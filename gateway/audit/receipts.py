"""Gathering the entries about one action, approval or allowance into a receipt."""

from django.db.models import Q

from gateway.audit.checkpoints import signing
from gateway.audit.checkpoints.keyring import CannotSign
from gateway.audit.checkpoints.notes import Untrusted, to_base64
from gateway.audit.log import Kind
from gateway.audit.merkle import inclusion_proofs, leaf_hash
from gateway.audit.receipt_format import Disclosed, Proven, Receipt, open_receipt
from gateway.audit.stored import lines
from gateway.models import Action, AuditEntry, Payload, PolicyVersion


def receipt_for(subject: str, *, payloads: bool = True) -> Receipt | None:
    """None if there is no such action, approval or allowance. It reads the whole log once, for the proofs."""
    if not (entries := _entries_about(subject)):
        return None
    checkpoint = signing.make()
    leaves = map(leaf_hash, lines(through=checkpoint.size))
    proofs = inclusion_proofs(leaves, checkpoint.size, [entry.seq - 1 for entry in entries])
    stored = Payload.objects.filter(sealed=False).in_bulk([entry.seq for entry in entries]) if payloads else {}
    disclosed = {seq: Disclosed(salt=payload.salt, body=payload.body) for seq, payload in stored.items()}
    proven = [
        Proven(line=entry.line, proof=list(map(to_base64, proofs[entry.seq - 1])), payload=disclosed.get(entry.seq))
        for entry in entries
    ]
    receipt = Receipt(format="govsite-receipt/1", id=subject, checkpoint=checkpoint.note, entries=proven)
    try:
        open_receipt(receipt, signing.current_keys().verifiers)
    except Untrusted as error:
        raise CannotSign(f"The receipt would not verify: it {error}. Run `govsite audit verify`.") from None
    return receipt


def _entries_about(subject: str) -> list[AuditEntry]:
    numbers: set[int] = set()
    for action in Action.objects.filter(Q(id=subject) | Q(approval=subject)).only(
        "seq", "sent_seq", "outcome_seq", "approval"
    ):
        numbers.update(filter(None, (action.seq, action.sent_seq, action.outcome_seq)))
        numbers.update(AuditEntry.objects.filter(action=action.id).values_list("seq", flat=True))
        if action.approval_id:
            # The votes and the request's own states, without the other steps of a plan.
            about = AuditEntry.objects.filter(approval=action.approval_id).values_list("seq", "action")
            numbers.update(seq for seq, step in about if not step)
    about_allowances = AuditEntry.objects.filter(kind=Kind.ALLOWANCE)
    numbers.update(about_allowances.filter(approval=subject).values_list("seq", flat=True))
    entries = AuditEntry.objects.in_bulk(numbers)
    # An allowance's first entry says who gave it, and on what terms.
    for allowance in {entry.fields["allowance"] for entry in entries.values() if "allowance" in entry.fields}:
        entries |= {given.seq: given for given in AuditEntry.objects.filter(approval=allowance).order_by("seq")[:1]}
    versions = {entry.fields["policy"] for entry in entries.values() if "policy" in entry.fields}
    entries |= AuditEntry.objects.in_bulk(
        list(PolicyVersion.objects.filter(version__in=versions).values_list("seq", flat=True))
    )
    return [entries[seq] for seq in sorted(entries)]
