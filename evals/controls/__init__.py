"""Control mutants: each puts one defect into the gateway's own code, and the suites must notice."""

from evals.controls.trials import run_control_mutants

__all__ = ["run_control_mutants"]
