"""What holds for every form: it acts once, and only on what its page showed."""
