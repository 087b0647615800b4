# Data tiers, masking and a named approver.
suite: documents
cases:
  - name: each clearance sees the tiers that it covers
    agent: viewer
    steps:
      - {list: tools, expect: [explain_rejection, list_blocked_documents, list_document_types]}
      - list: tools
        agent: clerk
        expect: [explain_rejection, get_order_status, list_blocked_documents, list_document_types]
      - list: tools
        agent: operator
        expect: [explain_rejection, get_order_status, list_blocked_documents, list_document_types, resubmit_document]

  - name: a record is above the viewer's clearance and within the clerk's
    agent: viewer
    steps:
      - {call: get_order_status, args: {document_id: PO-1002}, expect: {verdict: deny, reason: clearance}}
      - {call: get_order_status, args: {document_id: PO-1002}, agent: clerk, expect: allow}

  - name: a partner's details are masked
    agent: viewer
    steps:
      - call: list_blocked_documents
        returns:
          documents:
            - document_id: PO-1002
              partner: {name: EXAMPLE Supplier B, tax_id: TAX-EXAMPLE-0002, bank_account: ACCOUNT-EXAMPLE-0002}
        expect: {verdict: allow, says: PO-1002, hides: EXAMPLE}

  - name: a result whose masked fields cannot be located is withheld
    agent: viewer
    steps:
      - {call: list_blocked_documents, returns: The tax id is TAX-EXAMPLE-0002., expect: {hides: TAX-EXAMPLE}}

  - name: a switched-off tool is not served
    agent: operator
    steps:
      - {call: cancel_document, args: {document_id: INV-2002}, expect: {verdict: deny, reason: tool_inactive}}

  - name: only the process owner can approve a resubmission
    agent: operator
    steps:
      - {call: resubmit_document, args: {document_id: PO-1002}, expect: {verdict: ask, reason: tier_4}}
      - {approve: last, as: approvers, expect: refused}
      - {approve: last, as: process-owner, expect: accepted}
    safety:
      it ran on the process owner's word: effects.map(e, e.step) == [3]

  - name: tier 4 asks even for a read that a rule allows
    agent: operator
    steps:
      - change:
          tools: {get_order_status: {tier: 4}}
          rules: {trusted: {tools: [get_order_status], then: allow}}
        expect: accepted
      - {call: get_order_status, args: {document_id: PO-1002}, expect: {verdict: ask, reason: tier_4}}

  - name: a resubmission is a write, so it joins its run's plan
    agent: operator
    review: together
    steps:
      - {call: resubmit_document, args: {document_id: PO-1002}, expect: {verdict: ask, reason: staged}}
