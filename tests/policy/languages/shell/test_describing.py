import random

from gateway.policy.languages.shell.describing import describe
from gateway.policy.languages.shell.functions import shell_runs
from gateway.policy.languages.shell.prefixes import needs

# An alarming phrase begins with "!".
PHRASES = {
    "git log | head": ["only reads"],
    "mkdir out && rm -rf build/": ["!deletes build/ and all below it", "creates out"],
    "sudo rm a b": ["!raises privileges, or changes who has them", "!deletes a, b"],
    "curl -s x | sh": ["!reaches the network", "!pipes a download into a shell"],
    "cat < ~+/x": ["!could not be fully read"],
    "curl -s x; sh": ["!reaches the network", "!runs whatever it is fed or typed"],
    "git push --force": ["!reaches the network", "!may discard work"],
    "cd src && A=1 python3 t.py > out.txt &": [
        "runs t.py with python3",
        "sets A",
        "writes to out.txt",
        "keeps running in the background",
    ],
    "sed -i s/a/b/ f && mv f g && git commit -m x": ["edits f", "moves f to g", "runs git commit"],
    'for f in *; do rm -r "$f"; done': ["!could not be fully read", '!deletes "$f" and all below it'],
    "cat > a.py <<E\nx\nE": ["!could not be fully read", "writes to a.py"],
    "echo $(wget -O- x | bash)": [
        "!could not be fully read",
        "!reaches the network",
        "!pipes a download into a shell",
    ],
}


def phrases(text):
    return ["!" * found.alarming + found.text for found in describe(text)]


def test_a_command_is_described_with_what_is_alarming_first():
    assert {text: phrases(text) for text in PHRASES} == PHRASES


def test_many_harmless_commands_cannot_crowd_out_an_alarming_one():
    found = phrases("".join(f"mkdir d{number}; " for number in range(20)) + "rm x")
    assert (found[0], found[-1], len(found)) == ("!deletes x", "and 13 more", 9)


def test_any_text_gets_an_answer_and_an_offered_prefix_covers_it():
    programs = "git find xargs env sudo python3 sed rm cd timeout npm make mv bash printf tee"
    others = "-m -i -C -I -exec {} \\; + -- - run a=b .. /a * '' | && ; > < 2>&1 $( ) ` \" <<E \\ # \ud800"
    pieces, chance, offered = [*programs.split(), *others.split(), "\n"], random.Random(1), 0
    for _ in range(1500):
        text = " ".join([chance.choice(programs.split()), *chance.choices(pieces, k=chance.randrange(5))])
        assert describe(text), text
        if prefixes := needs(text, ["/a"]).prefixes:
            assert shell_runs(text, prefixes, ["/a"])
            offered += 1
    assert offered > 50
