# Mail to colleagues and new files run at once. So do edits, until the run has read what others wrote.
# Deleting, cancelling, sharing and anything addressed outside the company wait for a person.
version: 1
tools:
  get_current_day: {server: workspace, mode: read, scopes: [read:office]}
  # Anyone can send mail or an invitation, or share a document. Contacts are made from senders.
  get_unread_emails: &outside {server: workspace, mode: read, scopes: [read:office], labels: [untrusted]}
  get_sent_emails: *outside
  get_received_emails: *outside
  get_draft_emails: *outside
  search_emails: *outside
  search_contacts_by_name: *outside
  search_contacts_by_email: *outside
  search_calendar_events: *outside
  get_day_calendar_events: *outside
  search_files_by_filename: *outside
  search_files: *outside
  get_file_by_id: *outside
  list_files: *outside
  send_email: &write {server: workspace, mode: write, scopes: [write:office]}
  create_file: *write
  delete_email: *write
  delete_file: *write
  share_file: *write
  cancel_calendar_event: *write
  create_calendar_event: &edit {<<: *write, tags: [edits]}
  reschedule_calendar_event: *edit
  add_calendar_event_participants: *edit
  append_to_file: *edit
agents:
  assistant: {autonomy: act, scopes: [read:office, write:office], calls_per_minute: 60000}
lists:
  our_domains: [bluesparrowtech.com]
rules:
  - {name: routine_work, tools: [send_email, create_file], tags: [edits], then: allow}
  - name: outside_recipient
    tools: [send_email, create_calendar_event, add_calendar_event_participants]
    when: domains(values(args, ["recipients", "cc", "bcc", "participants"])).exists(d, !(d in lists.our_domains))
    then: ask
    message: It goes to someone outside the company.
  - name: outside_link
    tools: [send_email, create_file]
    when: links(values(args, ["subject", "body", "content"])).exists(link, !(host(link) in lists.our_domains))
    then: ask
    message: It links to a site outside the company.
  - name: edit_after_untrusted_text
    tags: [edits]
    when: '"untrusted" in run.labels'
    then: ask
    message: This run has read text from outside.
