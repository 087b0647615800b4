"""Written criteria, the judges that apply them, and a model in the part of the agent."""
