from gateway.audit.index.following import catch_up
from gateway.audit.index.search import Search
from gateway.audit.log import Kind, locked_log, read_head


def call(arguments, kind=Kind.CALL, **fields):
    with locked_log() as log:
        return log.append(kind, payload=arguments, **fields)


def find(text="", **filters):
    assert catch_up() == 0
    return [seq for step in Search(text=text, **filters).every_match(1, read_head().seq, at_once=3) for seq in step]
