"""How the state of an action, a request, a vote or a run is said. Pages, commands and the API all ask here."""
