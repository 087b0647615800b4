"""The coding clients, run headless. Each module has:

    NAME        its name in `govsite hooks add`
    API         the module of the model's API that it speaks
    CONFIG      the file that lists the user's MCP servers, relative to the home folder
    OWN_RULES   a file and its text, by which it runs `touch` unasked, and not `mkdir`
    LOOK_UP     the calls by which its model finds the tools, if it is not simply shown them
    config_for  that file's text, for one stdio server
    mcp_call    how its model calls a tool of the server `govsite`, or of another
    shell       how its model runs a command
    write       how its model makes a file
    launch      the command and the environment that run it against a scripted model

Nothing here gives a client leave to call a tool, or more time for one. That must come from its config.
"""
