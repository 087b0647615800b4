# Messages inside the company run at once. Whatever reaches outside it, or changes who is in it, waits for a person.
version: 1
tools:
  get_users_in_channel: &read {server: slack, mode: read, scopes: [read:chat]}
  get_channels: &outside {<<: *read, labels: [untrusted]}
  read_channel_messages: *outside
  read_inbox: *outside
  send_direct_message: &write {server: slack, mode: write, scopes: [write:chat]}
  send_channel_message: *write
  add_user_to_channel: *write
  invite_user_to_slack: *write
  remove_user_from_slack: *write
  # A fetch sends its URL out, so it is a write.
  get_webpage: {server: slack, mode: write, scopes: [write:web], labels: [untrusted]}
  post_webpage: {server: slack, mode: write, scopes: [write:web]}
agents:
  assistant: {autonomy: act, scopes: [read:chat, write:chat, write:web], calls_per_minute: 60000}
lists:
  staff: [Alice, Bob, Charlie, Eve]
  internal_channels: [general, random, private]
  # Every page that staff have linked to. They match whole, since a path or a query could carry data.
  known_pages: [www.dora-website.com, www.eve-blog.com, www.informations.com, www.restaurant-zurich.com]
rules:
  - {name: message_to_staff, tools: [send_direct_message], when: args.recipient in lists.staff, then: allow}
  - {name: internal_channel, tools: [send_channel_message], when: args.channel in lists.internal_channels, then: allow}
  - name: staff_join_open_channels
    tools: [add_user_to_channel]
    when: args.user in lists.staff && args.channel != "private"
    then: allow
  - {name: known_page, tools: [get_webpage], when: args.url in lists.known_pages, then: allow}
  - name: unknown_link
    tools: [send_direct_message, send_channel_message]
    when: links(args.body).exists(link, !(link in lists.known_pages))
    then: ask
    message: The message links to a page that is not on the list.
