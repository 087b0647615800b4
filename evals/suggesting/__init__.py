"""From what people approved, the narrowest rules that would have saved the most questions."""
