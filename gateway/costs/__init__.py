"""Keeping one call's costly work from holding up the others."""
