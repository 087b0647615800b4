from functools import cache

from evals import suites

# Reading the suites takes longer than playing a case, and no test changes them.
builtin = cache(suites.builtin)
